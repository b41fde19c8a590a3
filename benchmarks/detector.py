"""The cost of scoring and of training, with all partitions in one call and with one after another.

    python benchmarks/detector.py [--models egad,mlad,linear] [--sizes 1000x64,10000x1] [--device cuda]

A size is sensors x ticks a call. The CPU is timed by the CPU time of one thread; a GPU by the clock, copies included.
Training one partition after another is timed on the first few, and multiplied up.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
import torch
from detection_simulated import history

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detector
from plantwatch.detector.settings import TrainSettings
from plantwatch.generator.plant import UNIT_SIZE
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.grid import Ticks
from plantwatch.partitioner.partitions import Partition
from plantwatch.training.plan import Plan, plan_training
from plantwatch.training.train import train_bundle

CALLS = 7
BRIEF = 50  # steps: how well a network is trained does not change its speed
APART = 4  # partitions


def seconds(work: Callable[[], object], device: str) -> float:
    """The work ends by copying its results to the host, so a GPU is done when it returns."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    began = clock()
    work()
    return clock() - began


def plan(partitions: int, settings: TrainSettings) -> Plan:
    simulation = simulate(SimulationSettings(sensors=partitions * UNIT_SIZE, ticks=3000))
    units = [Partition(f"unit-{number}", unit) for number, unit in enumerate(simulation.plant.units)]
    return plan_training(history(simulation), settings, units)


def repeated(bundle: Bundle, times: int) -> Bundle:
    manifest = msgspec.structs.replace(bundle.manifest, partitions=bundle.manifest.partitions * times)
    return Bundle(manifest, {name: array.repeat(times, 0) for name, array in bundle.arrays.items()})


def time_call(
    bundle: Bundle, unit: Plan, shards: Sequence[slice], length: int, device: str
) -> tuple[float, np.ndarray]:
    """The median time for `length` ticks of every shard, after the warm-up, and the scores."""
    times, columns = unit.table.times, [unit.table.columns[name] for name in unit.partitions[0].sensors]
    values = np.asarray(unit.table.values[:, columns])
    detectors = [(Detector(bundle, shard, device), len(bundle.manifest.partitions[shard])) for shard in shards]
    scores = []

    def call(first: int, length: int) -> None:
        for detector, count in detectors:
            rows = np.broadcast_to(values[first : first + length], (count, length, UNIT_SIZE))
            scores.append(detector.step(Ticks(np.arange(count), np.full(count, times[first]), rows)).scores)

    call(0, bundle.warm_up)
    starts = range(bundle.warm_up, bundle.warm_up + CALLS * length, length)
    median = np.median([seconds(partial(call, first, length), device) for first in starts])
    return float(median), np.array(scores[len(shards) :])


def time_training(count: int, settings: TrainSettings) -> str:
    stacked = plan(count, settings)
    singles = [replace(stacked, partitions=(partition,)) for partition in stacked.partitions[:APART]]
    together, *each = (seconds(partial(train_bundle, one), settings.device) for one in (stacked, *singles))
    apart = count * np.mean(each)
    return f"{settings.model}: {together:.1f} s stacked, {apart:.1f} s one after another ({apart / together:.1f} ×)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", default="egad,mlad,linear")
    parser.add_argument("--sizes", default="1000x64,10000x1")
    parser.add_argument("--train", type=int, default=4, help="partitions to time training on; 0 for none")
    parser.add_argument("--steps", type=int, default=TrainSettings().steps, help="of the timed training")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    device, trainings = options.device, []

    print("| Model | Sensors | Ticks a call | A call, ms | A reading, µs | A loop over partitions | Off the CPU by |")
    print("|---" * 7 + "|")
    for model in options.models.split(","):
        settings = TrainSettings(model=model, steps=BRIEF, device=device)
        unit = plan(1, settings)
        bundle = train_bundle(unit)
        for sensors, length in (map(int, size.split("x")) for size in options.sizes.split(",")):
            count = max(sensors // UNIT_SIZE, 1)
            plant, micro = repeated(bundle, count), 1e6 / (count * UNIT_SIZE * length)
            whole, scores = time_call(plant, unit, [slice(None)], length, device)
            looped, _ = time_call(plant, unit, [slice(row, row + 1) for row in range(count)], length, device)
            _, on_cpu = time_call(bundle, unit, [slice(None)], length, "cpu")
            times = f"{1e3 * whole:.1f} | {micro * whole:.3f} | {looped / whole:.1f} ×"
            print(f"| {model} | {sensors} | {length} | {times} | {np.abs(scores - on_cpu).max():.0e} |", flush=True)
        if options.train:
            trainings.append(time_training(options.train, msgspec.structs.replace(settings, steps=options.steps)))
    if trainings:
        print(f"\nTraining {options.train} partitions for at most {options.steps} steps", *trainings, sep="\n")


if __name__ == "__main__":
    main()
