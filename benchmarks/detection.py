"""The detection table: every model with every scorer, the ablations and the baselines, over a folder of labelled data.

    python benchmarks/detection.py DATA --results results.jsonl [--methods egad,pca] [--sets smd,tep] [--seeds 3]

DATA holds SET/ENTITY/train.parquet and test.parquet, the latter with a `label` column, and perhaps causes.csv
(first_row,end_row,sensors). Each run is appended to the results file and is not repeated, so the table can be filled
in over several sittings.
"""

import argparse
import csv
import hashlib
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from detection_baselines import BASELINES, fit_baseline

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.settings import TrainSettings
from plantwatch.evaluation.backtest import Backtest, run_backtest
from plantwatch.evaluation.metrics import Figures, labelled_spans, measure
from plantwatch.ingest.history import History, read_history
from plantwatch.ingest.times import parse_time
from plantwatch.model.settings import PARTS
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle

GDN = ("linear", "edge", "sampling", "output")
MODELS: dict[str, dict[str, Any]] = {
    **{model: {"model": model} for model in PARTS},
    **{f"{model}-paper": {"model": model, "scorer": "paper"} for model in PARTS},
    **{f"{model}-no-{part}": {"model": model, "without": (part,)} for model in PARTS for part in PARTS[model]},
    "mlad-no-mask-heads": {"model": "mlad", "without": ("mask", "heads")},
    "egad-as-published": {"model": "egad", "scorer": "paper", "without": ("linear",), "window_step": 20},
    "mlad-as-published": {"model": "mlad", "scorer": "paper", "without": ("linear",)},
    "gdn": {"model": "egad", "scorer": "paper", "without": GDN},
}
METHODS = [*MODELS, *BASELINES]


class Run(msgspec.Struct):
    method: str
    set: str
    entity: str
    seed: int
    training_seconds: float  # of CPU time
    figures: Figures
    blamed: list[bool]  # for each incident caught whose causes are known: the first-ranked sensor is one of them


def fit(method: str, history: History, seed: int) -> Bundle | Callable[[History], Backtest]:
    if method in BASELINES:
        return fit_baseline(method, history, seed)
    return train_bundle(plan_training(history, TrainSettings(seed=seed, **MODELS[method])))


def check_blame(backtest: Backtest, causes: Path) -> Iterator[bool]:
    """By the latest message at each incident's first tick under alarm."""
    raised = [alarm for alarm in backtest.alarms if alarm.state != "closed"]
    if not raised or not causes.exists():
        return
    times = np.array([parse_time(alarm.time) for alarm in raised])
    for incident in csv.DictReader(causes.read_text().splitlines()):
        rows = slice(int(incident["first_row"]), int(incident["end_row"]))
        if len(under_alarm := backtest.times[rows][backtest.active[rows]]):
            alarm = raised[times.searchsorted(under_alarm[0], "right") - 1]
            yield alarm.sensors[0].name in incident["sensors"].split()


def run_set(method: str, folder: Path, seed: int, done: set[str], bundles: Path | None) -> Iterator[Run]:
    fitted = {}  # entities often share one training file
    for train in sorted(folder.glob("*/train.parquet")):
        if train.parent.name in done:
            continue
        key = hashlib.sha256(train.read_bytes()).digest()
        if key not in fitted:
            began = time.process_time()
            fitted[key] = fit(method, read_history(train), seed), time.process_time() - began
        model, seconds = fitted[key]
        if bundles and isinstance(model, Bundle):
            model.save(bundles / f"{method}-{seed}" / folder.name / train.parent.name)
        test = read_history(train.with_name("test.parquet"))
        if test.labels is None:
            sys.exit(f"{train.with_name('test.parquet')} has no `label` column.")
        backtest = run_backtest(model, test) if isinstance(model, Bundle) else model(test)
        figures = measure(backtest, labelled_spans(test.labels))
        blamed = list(check_blame(backtest, train.with_name("causes.csv")))
        yield Run(method, folder.name, train.parent.name, seed, seconds, figures, blamed)


def print_table(runs: list[Run]) -> None:
    groups = defaultdict(list)
    for run in runs:
        groups[run.set, METHODS.index(run.method)].append(run)
    print("| Set | Method | Seeds | ROC | AP | F1 | Events | False alarms | False time | Training, s | First cause |")
    print("|---" * 11 + "|")
    for (name, method), group in sorted(groups.items()):
        rows = [
            (
                f.roc,
                f.ap,
                f.f1,
                f.caught / f.events if f.events else None,
                f.false_alarms_per_10k,
                f.false_time,
                seconds,
            )
            for f, seconds in ((run.figures, run.training_seconds) for run in group)
        ]
        means = np.nanmean(np.array(rows, float), 0)
        cells = map(format, means, (".3f", ".3f", ".3f", ".3f", ".1f", ".3f", ".1f"))
        blamed = [right for run in group for right in run.blamed]
        seeds, cause = len({run.seed for run in group}), f"{np.mean(blamed):.3f}" if blamed else ""
        print(f"| {name} | {METHODS[method]} | {seeds} | {' | '.join(cells)} | {cause} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--methods", default=",".join(METHODS), help="by default all: %(default)s")
    parser.add_argument("--sets", help="by default all")
    parser.add_argument("--seeds", type=int, default=3, help="0 only prints what the results file holds")
    parser.add_argument("--bundles", type=Path, help="keep them here, as METHOD-SEED/SET/ENTITY")
    options = parser.parse_args()
    methods = options.methods.split(",")
    if unknown := set(methods) - set(METHODS):
        parser.error(f"unknown methods: {', '.join(sorted(unknown))}")
    found = sorted({train.parts[-3] for train in options.data.glob("*/*/train.parquet")})
    sets = options.sets.split(",") if options.sets else found
    if not sets or set(sets) - set(found):
        parser.error(f"the sets in {options.data} are: {', '.join(found) or 'none'}")

    options.results.touch()
    runs = msgspec.json.Decoder(Run).decode_lines(options.results.read_bytes())
    for seed in range(options.seeds):
        for method in methods:
            for name in sets:
                print(f"{method} on {name}, seed {seed}", file=sys.stderr)
                done = {run.entity for run in runs if (run.method, run.set, run.seed) == (method, name, seed)}
                for run in run_set(method, options.data / name, seed, done, options.bundles):
                    runs.append(run)
                    with options.results.open("ab") as file:
                        file.write(msgspec.json.encode(run) + b"\n")
    print_table([run for run in runs if run.method in methods and run.set in sets])


if __name__ == "__main__":
    main()
