"""`plantwatch score`: what the live job would have said about a history."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.options import BundlePath, Device, From, HistoryPath, Until, progress, results
from plantwatch.cli.train import name_some, progress_bar, read_span
from plantwatch.errors import InputError

if TYPE_CHECKING:
    from plantwatch.detector.bundle import Bundle
    from plantwatch.evaluation.backtest import Backtest
    from plantwatch.ingest.history import History

SHOWN = 20


def score(
    bundle: BundlePath,
    history: HistoryPath,
    scores: Annotated[Path | None, typer.Option(metavar="scores.csv", help="Write each tick's score here.")] = None,
    alarms: Annotated[Path | None, typer.Option(metavar="alarms.jsonl", help="Write the alarms here.")] = None,
    start: From = None,
    until: Until = None,
    device: Device = None,
) -> None:
    """Backtest a bundle on a history."""
    from plantwatch.detector.bundle import Bundle

    for path in filter(None, (scores, alarms)):
        if not path.parent.is_dir():
            raise InputError(f"{path} cannot be written, as {path.parent} is not a folder: create it first.")
        if path.resolve() == history.resolve():
            raise InputError(f"{path} is the history itself: choose another file to write.")
    result = backtest(Bundle.load(bundle), read_span(history, start, until), device)
    if scores:
        result.write_scores(scores)
    if alarms:
        result.write_alarms(alarms)

    opened = [alarm for alarm in result.alarms if alarm.state == "open"]
    for alarm in opened[:SHOWN]:
        names = ", ".join(suspect.name for suspect in alarm.sensors[:3])
        results.print(f"{alarm.time}  {alarm.partition}  {alarm.kind}  {alarm.score:.1f}  {names}")
    if len(opened) > SHOWN:
        results.print(f"... and {len(opened) - SHOWN:,} more, which --alarms writes")
    results.print(
        f"Ticks: {len(result.times):,}. Alarms: {len(opened):,}. Time under alarm: {result.active.mean():.1%}."
    )


def backtest(bundle: "Bundle", history: "History", device: str | None) -> "Backtest":
    """Run it, and say what the reader of its result should know."""
    import numpy as np

    from plantwatch.evaluation.backtest import run_backtest

    first, last = history.span
    with progress_bar("Scoring") as show:
        result = run_backtest(bundle, history, device or "auto", lambda time: show((time - first) / (last - first + 1)))
    known, given, training = set(bundle.grid.slots()), set(history.sensors), bundle.manifest.training
    if absent := sorted(known - given):
        progress.print(f"warning: the history lacks these sensors, so they were masked: {name_some(absent)}")
    if unknown := sorted(given - known):
        progress.print(f"warning: the bundle lacks these sensors, so they were not scored: {name_some(unknown)}")
    if first <= training.last and last >= training.first:
        progress.print("warning: the history overlaps the training span, where scores are lower than on new data")
    if np.isnan(result.scores).all():
        progress.print(f"warning: nothing was scored, as no run of ticks outlasts the warm-up of {bundle.warm_up}")
    return result
