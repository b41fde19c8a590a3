"""`plantwatch compare`: two bundles on the same backtest."""

from pathlib import Path
from typing import Annotated

import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.options import Device, HistoryPath, progress, results
from plantwatch.cli.score import Truth, backtest, show_episodes


@with_options
def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The bundle in use.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The candidate.")],
    history: HistoryPath,
    truth: Truth = None,
    device: Device = None,
    *,
    options: HistoryOptions,
) -> None:
    """Backtest two bundles on one history, and list the alarms that only one of them raises."""
    from plantwatch.detector.bundle import Bundle
    from plantwatch.evaluation.summary import describe_figures, known_faults, summarise, unmatched

    bundles, read = {"old": Bundle.load(old), "new": Bundle.load(new)}, options.read(history)
    faults, episodes, columns = known_faults(read, truth), {}, []
    for name, bundle in bundles.items():
        progress.print(f"Scoring with the {name} bundle")
        summary = summarise(backtest(bundle, read, device), bundle.grid.period, faults)
        about = {"": name, "Bundle": bundle.id, "Sensors": f"{len(bundle.grid.slots()):,}"}
        columns.append(about | summary.describe() | (describe_figures(summary.figures) if summary.figures else {}))
        episodes[name] = summary.episodes

    left, right = columns
    width = max(map(len, left.values()))
    for label in left | right:
        results.print(f"{label:<18}{left.get(label, 'n/a'):<{width}}  {right.get(label, 'n/a')}")
    for name, other in (("old", "new"), ("new", "old")):
        alone = unmatched(episodes[name], episodes[other])
        results.print(f"\nAlarms that only the {name} bundle raises: {len(alone):,}")
        show_episodes(alone)
