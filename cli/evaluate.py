"""`plantwatch evaluate`: a backtest against labels."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.options import BundlePath, Device, results
from plantwatch.cli.score import backtest
from plantwatch.errors import InputError


@with_options
def evaluate(
    bundle: BundlePath,
    labelled: Annotated[Path, typer.Argument(metavar="LABELLED", help="A history with a `label` column.")],
    truth: Annotated[
        Path | None, typer.Option(metavar="faults.jsonl", help="The faults, from `generate`, in place of labels.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")] = False,
    device: Device = None,
    *,
    options: HistoryOptions,
) -> None:
    """Measure a bundle's scores and alarms against known faults."""
    from plantwatch.detector.bundle import Bundle
    from plantwatch.evaluation.metrics import SKIPPED, labelled_spans, measure, read_truth
    from plantwatch.ingest.times import format_duration

    trained, history = Bundle.load(bundle), options.read(labelled)
    if truth:
        faults = read_truth(truth)
    elif labels := history.labels:
        faults = labelled_spans(labels)
    else:
        raise InputError(f"{labelled} has no `label` column: name it with --label-column, or give --truth.")
    figures = measure(backtest(trained, history, device).load(), faults)
    if json:
        results.print(msgspec.json.encode(figures).decode())
        return

    def show(figure: float | None, form: str = ".3f") -> str:
        return "n/a" if figure is None else format(figure, form)

    delay = "n/a" if figures.delay_seconds is None else format_duration(round(1000 * figures.delay_seconds))
    results.print(f"Ticks         {figures.ticks:,}, after the first {SKIPPED}")
    results.print(
        f"F1            {show(figures.f1)} (precision {show(figures.precision)}, recall {show(figures.recall)})"
    )
    results.print(f"ROC           {show(figures.roc)}")
    results.print(f"AP            {show(figures.ap)}")
    results.print(f"Events        {figures.caught} of {figures.events} caught")
    results.print(f"Delay         {delay} (median)")
    results.print(
        f"False alarms  {figures.false_alarms} ({show(figures.false_alarms_per_10k, '.1f')} in 10,000 normal ticks)"
    )
    results.print(f"False time    {show(figures.false_time, '.2%')}")
