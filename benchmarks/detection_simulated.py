"""Detection on simulated plants: faults by kind, false alarms, a week-long offset and a two-week ramp.

python benchmarks/detection_simulated.py [--models egad,linear] [--seeds 101,102,103] [--sensors 100]
"""

import argparse
from collections import Counter

import numpy as np
import polars as pl

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.settings import DAY, TrainSettings
from plantwatch.evaluation.backtest import Backtest, run_backtest
from plantwatch.generator.faults import KINDS
from plantwatch.generator.plant import Rows
from plantwatch.generator.simulation import Simulation, SimulationSettings, simulate
from plantwatch.ingest.history import History, from_frame
from plantwatch.ingest.times import parse_time
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle

PERIOD = SimulationSettings().period
WEEK = 7 * DAY // PERIOD
SIZE = 0.4  # of the offset and of the ramp's end, in the sensor's normal range: the generator's smallest offset
AFTERMATH = 30  # ticks after a fault in which another alarm is still put down to it
SENSOR_FAULTS = ("frozen", "dropout")  # the others leave plausible values, so they are `process` alarms


def history(simulation: Simulation, rows: Rows | None = None) -> History:
    times, values = rows or simulation.table()
    return from_frame(pl.DataFrame({"time": times, **dict(zip(simulation.plant.names, values.T, strict=True))}))


def count_faults(bundle: Bundle, faulty: Simulation) -> Counter[str]:
    """A fault is caught by an alarm that opens while it lasts, in the partition of its sensor."""
    home = {name: partition.name for partition in bundle.manifest.partitions for name in partition.sensors}
    opened = [alarm for alarm in run_backtest(bundle, history(faulty)).alarms if alarm.state == "open"]
    counts: Counter[str] = Counter()
    for fault in faulty.faults:
        alarms = [
            alarm
            for alarm in opened
            if alarm.partition == home[fault.sensors[0]]
            and fault.start <= parse_time(alarm.time) <= fault.end + AFTERMATH * PERIOD
        ]
        counts[fault.kind] += 1
        if alarms and parse_time(alarms[0].time) <= fault.end + PERIOD:
            named = [suspect.name in fault.sensors for suspect in alarms[0].sensors]
            counts.update(
                {f"{fault.kind} caught": 1, "alarms": len(alarms), "first": named[0], "named": any(named[:3])}
            )
            counts["kind"] += (alarms[0].kind == "sensor") == (fault.kind in SENSOR_FAULTS)
    return counts


def count_lasting(bundle: Bundle, normal: Simulation) -> Counter[str]:
    """On a level, a flow and a valve: an offset that begins after a day, and a ramp."""
    times, values = normal.table()
    age = np.arange(len(times)) - WEEK // 7

    def distorted(column: int, shape: np.ndarray) -> Backtest:
        low, high = normal.plant.normal_range(normal.plant.sensors[column])
        changed = values[: len(shape)].copy()
        changed[:, column] += SIZE * (high - low) * shape
        return run_backtest(bundle, history(normal, Rows(times[: len(shape)], changed)))

    counts: Counter[str] = Counter()
    for column in (0, 11, 22):
        offset = distorted(column, age[age < WEEK] >= 0).active[WEEK // 7 + 10 :]
        ramp = distorted(column, (age / (2 * WEEK)).clip(0)).active[-60:]
        counts.update({"lasting": 1, "offset open": bool(offset.all()), "ramp open": bool(ramp.all())})
    return counts


def count(model: str, sensors: int, seed: int) -> Counter[str]:
    past = SimulationSettings(sensors=sensors, seed=seed)
    bundle = train_bundle(plan_training(history(simulate(past)), TrainSettings(model=model)))  # type: ignore[arg-type]
    faulty = simulate(SimulationSettings(sensors=sensors, seed=seed, start=past.end, ticks=WEEK, faults=48))
    normal = simulate(SimulationSettings(sensors=sensors, seed=seed, start=past.end, ticks=15 * WEEK // 7))
    false_alarms = sum(alarm.state == "open" for alarm in run_backtest(bundle, history(normal)).alarms)
    return count_faults(bundle, faulty) + count_lasting(bundle, normal) + Counter(false=false_alarms, days=15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", default="egad,mlad,linear")
    parser.add_argument("--seeds", default="101,102,103")
    parser.add_argument("--sensors", type=int, default=100)
    options = parser.parse_args()
    for model in options.models.split(","):
        total = sum((count(model, options.sensors, int(seed)) for seed in options.seeds.split(",")), Counter[str]())
        caught, planted = sum(total[f"{kind} caught"] for kind in KINDS), sum(total[kind] for kind in KINDS)
        print(f"{model}: {caught} of {planted} faults caught, with {total['alarms']} alarms")
        print("  " + ", ".join(f"{kind} {total[f'{kind} caught']}/{total[kind]}" for kind in KINDS))
        print(f"  a true sensor first: {total['first']}, among the first three: {total['named']}")
        print(f"  the first alarm is of the right kind: {total['kind']}")
        print(f"  false alarms on normal data: {total['false']} in {total['days']} days")
        print(f"  of {total['lasting']}: offset open all week {total['offset open']}, ramp caught {total['ramp open']}")


if __name__ == "__main__":
    main()
