"""`plantwatch score`: what the live job would have said about a history."""

from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.options import BundlePath, Device, HistoryPath, progress, results
from plantwatch.cli.progress import progress_bar
from plantwatch.errors import InputError

if TYPE_CHECKING:
    from plantwatch.detector.bundle import Bundle
    from plantwatch.evaluation.backtest import SpooledBacktest
    from plantwatch.ingest.history import History

SHOWN = 20


@with_options
def score(
    bundle: BundlePath,
    history: HistoryPath,
    scores: Annotated[Path | None, typer.Option(metavar="scores.csv", help="Write each tick's score here.")] = None,
    alarms: Annotated[Path | None, typer.Option(metavar="alarms.jsonl", help="Write the alarms here.")] = None,
    device: Device = None,
    *,
    options: HistoryOptions,
) -> None:
    """Backtest a bundle on a history."""
    from plantwatch.detector.bundle import Bundle

    _check_outputs(history, scores, alarms)
    result = backtest(Bundle.load(bundle), options.read(history), device)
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
    ticks, active = map(sum, zip(*((len(piece.times), piece.active.sum()) for piece in result.pieces()), strict=True))
    results.print(f"Ticks: {ticks:,}. Alarms: {len(opened):,}. Time under alarm: {active / ticks:.1%}.")


def backtest(bundle: "Bundle", history: "History", device: str | None) -> "SpooledBacktest":
    """Run it, and say what the reader of its result should know."""
    import numpy as np

    from plantwatch.evaluation.backtest import spool_backtest
    from plantwatch.ingest.history.census import name_some
    from plantwatch.ingest.table import infer_period
    from plantwatch.training.survey import unpack_profiles

    known, training = set(bundle.grid.slots()), bundle.manifest.training
    shown, history = history.notes, history.as_trained(known, training.interpolated)
    for note in history.notes[len(shown) :]:
        progress.print(f"note: {note}")
    first, last = history.span
    with progress_bar("Scoring", first, last) as advance:
        result = spool_backtest(bundle, history, device or "auto", advance)
    given = set(history.sensors)
    if absent := sorted(known - given):
        progress.print(f"warning: the history lacks these sensors, so they were masked: {name_some(absent, SHOWN)}")
    if unknown := sorted(given - known):
        progress.print(f"warning: the bundle lacks these sensors, so they were not scored: {name_some(unknown, SHOWN)}")
    if first <= training.last and last >= training.first:
        progress.print("warning: the history overlaps the training span, where scores are lower than on new data")
    with suppress(InputError):  # too short to have a period
        is_faster = 2 * infer_period(history) <= bundle.grid.period
        if is_faster and 0.5 < np.median([profile.rate for profile in unpack_profiles(bundle).values()]) < 1.5:
            progress.print(
                "warning: the history has several readings a tick and the training had one: "
                "if those were averages, expect false alarms, and train on raw or sampled values"
            )
    if all(np.isnan(piece.scores).all() for piece in result.pieces()):
        progress.print(f"warning: nothing was scored, as no run of ticks outlasts the warm-up of {bundle.warm_up}")
    return result


def _check_outputs(history: Path, scores: Path | None, alarms: Path | None) -> None:
    source = history.resolve()
    for path in filter(None, (scores, alarms)):
        if not path.parent.is_dir():
            raise InputError(f"{path} cannot be written, as {path.parent} is not a folder: create it first.")
        if path.resolve() == source:
            raise InputError(f"{path} is the history itself: choose another file to write.")
        if path.resolve().is_relative_to(source) or (not source.exists() and fnmatch(str(path.resolve()), str(source))):
            raise InputError(f"{path} would be read as a part of the history {history}: write it elsewhere.")
    if scores and alarms and scores.resolve() == alarms.resolve():
        raise InputError("--scores and --alarms name the same file: give each its own.")
