"""`plantwatch evaluate`: a backtest against labels."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.options import BundlePath, Device, results
from plantwatch.cli.score import Truth, backtest
from plantwatch.errors import InputError


@with_options
def evaluate(
    bundle: BundlePath,
    labelled: Annotated[Path, typer.Argument(metavar="LABELLED", help="A history with a `label` column.")],
    truth: Truth = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")] = False,
    device: Device = None,
    *,
    options: HistoryOptions,
) -> None:
    """Measure a bundle's scores and alarms against known faults."""
    from plantwatch.detector.bundle import Bundle
    from plantwatch.evaluation.metrics import measure
    from plantwatch.evaluation.summary import describe_figures, known_faults

    trained, history = Bundle.load(bundle), options.read(labelled)
    if (faults := known_faults(history, truth)) is None:
        raise InputError(f"{labelled} has no `label` column: name it with --label-column, or give --truth.")
    figures = measure(backtest(trained, history, device).load(), faults)
    if json:
        results.print(msgspec.json.encode(figures).decode())
    else:
        for name, figure in describe_figures(figures).items():
            results.print(f"{name:<14}{figure}")
