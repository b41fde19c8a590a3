"""The alarm policy's settings: chosen on all sets but one, and measured on that one.

    python benchmarks/detection.py DATA --results results.jsonl --methods egad --bundles bundles
    python benchmarks/detection_tuning.py DATA bundles/egad-*

The choice is the highest mean F1 among the settings that keep every set within the limits on false alarms.
"""

import argparse
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detector
from plantwatch.detector.health import Health
from plantwatch.detector.policy import Policy, Rule
from plantwatch.evaluation.backtest import Backtest
from plantwatch.evaluation.metrics import Span, labelled_spans, measure
from plantwatch.ingest.history import read_history
from plantwatch.ingest.table import history_ticks

HOURS, CLOSE_BELOW, WIDENING = (1.5, 3.0, 6.0), (0.15, 0.25, 0.4), (0.5, 1.0, 1.5)
MOST_FALSE_ALARMS, MOST_FALSE_TIME = 10, 0.02

Choice = tuple[float, float, float]


class Entity(NamedTuple):
    """Scored once: no setting of the policy changes the scores."""

    bundle: Bundle
    times: NDArray[np.int64]
    current: NDArray[np.float64]
    sensor_alarm: NDArray[np.bool_]
    faults: list[Span]


def score(bundle: Bundle, path: Path) -> Entity:
    test, detector, health = read_history(path), Detector(bundle), Health(bundle.arrays)
    if test.labels is None or len(bundle.manifest.partitions) > 1:
        raise SystemExit(f"{path} needs a `label` column, and a bundle with one partition.")
    runs = list(history_ticks(test, bundle.grid))
    return Entity(
        bundle,
        np.concatenate([run.start + bundle.grid.period * np.arange(run.values.shape[1]) for run in runs]),
        np.concatenate([detector.step(run).current[0] for run in runs]),
        np.concatenate([health.step(run)[2].active[0] for run in runs]),
        labelled_spans(test.labels),
    )


def judge(entity: Entity, choice: Choice) -> tuple[float | None, ...]:
    (hours, close_below, widening), (bundle, times, current, sensor_alarm, faults) = choice, entity
    settings = msgspec.structs.replace(bundle.manifest.settings, adaptation_hours=hours)
    policy = Policy(bundle.arrays, settings, bundle.grid.period, Rule(close_below=close_below, widening=widening))
    active, _ = policy.step(np.arange(1), current[None])
    figures = measure(Backtest(times, current, active[0] | sensor_alarm, []), faults, rank=False)
    return figures.f1, figures.caught / figures.events, figures.false_alarms_per_10k, figures.false_time


def choose(results: dict[Choice, dict[str, NDArray[np.float64]]], sets: set[str]) -> Choice:
    def merit(choice: Choice) -> tuple[int, float]:
        f1, _, alarms, time = np.array([results[choice][name] for name in sets]).T
        return -((alarms > MOST_FALSE_ALARMS) | (time > MOST_FALSE_TIME)).sum(), f1.mean()

    return max(results, key=merit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("bundles", type=Path, nargs="+", help="folders of SET/ENTITY, one for each seed")
    options = parser.parse_args()
    sets = defaultdict(list)
    for path in sorted(path for folder in options.bundles for path in folder.glob("*/*")):
        sets[path.parent.name].append(score(Bundle.load(path), options.data.joinpath(*path.parts[-2:], "test.parquet")))
    if len(sets) < 2:
        parser.error("the folders must hold bundles of at least two sets")
    results = {
        choice: {name: np.mean([judge(entity, choice) for entity in group], 0) for name, group in sets.items()}
        for choice in product(HOURS, CLOSE_BELOW, WIDENING)
    }
    print("| Set | Chosen on | Hours, close below, widening | F1 | Events | False alarms | False time |")
    print("|---" * 7 + "|")
    for label, name in product(("all", "the others"), sets):
        choice = choose(results, sets.keys() - ({name} if label == "the others" else set()))
        cells = map(format, results[choice][name], (".3f", ".3f", ".1f", ".3f"))
        print(f"| {name} | {label} | {', '.join(map(str, choice))} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
