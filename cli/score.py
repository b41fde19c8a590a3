"""`plantwatch score`: what the live job would have said about a history."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.options import BundlePath, Device, HistoryPath, progress, results
from plantwatch.cli.progress import progress_bar
from plantwatch.errors import InputError
from plantwatch.ingest.times import FOREVER, format_duration

if TYPE_CHECKING:
    from plantwatch.detector.bundle import Bundle
    from plantwatch.evaluation.backtest import SpooledBacktest, Watch
    from plantwatch.evaluation.summary import Episode
    from plantwatch.ingest.history import History

SHOWN = 20

Truth = Annotated[
    Path | None, typer.Option(metavar="faults.jsonl", help="The faults, from `generate`, in place of labels.")
]


@with_options
def score(
    bundle: BundlePath,
    history: HistoryPath,
    scores: Annotated[Path | None, typer.Option(metavar="scores.csv", help="Write each tick's score here.")] = None,
    alarms: Annotated[Path | None, typer.Option(metavar="alarms.jsonl", help="Write the alarms here.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="report.html", help="Write a page to read and forward.")
    ] = None,
    truth: Truth = None,
    device: Device = None,
    *,
    options: HistoryOptions,
) -> None:
    """Backtest a bundle on a history."""
    from plantwatch.detector.bundle import Bundle
    from plantwatch.evaluation.summary import gather_episodes

    _check_outputs(history, scores, alarms, report)
    if truth and not report:
        raise InputError("--truth is for the report: add --report, or use `plantwatch evaluate`.")
    trained, read = Bundle.load(bundle), options.read(history)
    result = _report(trained, read, device, report, truth) if report else backtest(trained, read, device)
    if scores:
        result.write_scores(scores)
    if alarms:
        result.write_alarms(alarms)

    episodes = gather_episodes(result.alarms)
    show_episodes(episodes)
    ticks, active = result.count_ticks()
    results.print(f"Ticks: {ticks:,}. Alarms: {len(episodes):,}. Time under alarm: {active / ticks:.1%}.")


def show_episodes(episodes: "Sequence[Episode]") -> None:
    for episode in episodes[:SHOWN]:
        alarm, names = episode.worst, ", ".join(episode.sensors[:3])
        length = "still open" if episode.end == FOREVER else f"for {format_duration(episode.end - episode.start)}"
        results.print(f"{alarm.started}  {alarm.partition}  {alarm.kind}  peak {episode.peak:.1f}  {length}  {names}")
    if len(episodes) > SHOWN:
        results.print(f"... and {len(episodes) - SHOWN:,} more, which `score --alarms` writes")


def backtest(
    bundle: "Bundle", history: "History", device: str | None, watch: "Watch | None" = None
) -> "SpooledBacktest":
    """Run it, and say what the reader of its result should know."""
    from plantwatch.evaluation.backtest import spool_backtest
    from plantwatch.evaluation.caveats import find_caveats

    shown, history = history.notes, history.as_trained(bundle.grid.slots(), bundle.manifest.training.interpolated)
    for note in history.notes[len(shown) :]:
        progress.print(f"note: {note}")
    with progress_bar("Scoring", *history.span) as advance:
        result = spool_backtest(bundle, history, device or "auto", advance, watch)
    for caveat in find_caveats(bundle, history, result):
        progress.print(f"warning: {caveat}")
    return result


def _report(
    bundle: "Bundle", history: "History", device: str | None, path: Path, truth: Path | None
) -> "SpooledBacktest":
    from plantwatch.evaluation.report import Record, write_report
    from plantwatch.evaluation.summary import known_faults

    record, faults = Record(bundle, history.span), known_faults(history, truth)
    result = backtest(bundle, history, device, record.add)
    with progress.status("Writing the report"):
        write_report(path, bundle, history, result, record, faults)
    return result


def _check_outputs(history: Path, *outputs: Path | None) -> None:
    source, paths = history.resolve(), list(filter(None, outputs))
    for path in paths:
        if not path.parent.is_dir():
            raise InputError(f"{path} cannot be written, as {path.parent} is not a folder: create it first.")
        if path.resolve() == source:
            raise InputError(f"{path} is the history itself: choose another file to write.")
        if path.resolve().is_relative_to(source) or (not source.exists() and fnmatch(str(path.resolve()), str(source))):
            raise InputError(f"{path} would be read as a part of the history {history}: write it elsewhere.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Two of --scores, --alarms and --report name the same file: give each its own.")
