"""`plantwatch train`: a history to a bundle."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.options import Config, Device, From, HistoryPath, Until, load_settings, progress, results

if TYPE_CHECKING:
    from collections.abc import Callable

    from plantwatch.ingest.history import History
    from plantwatch.training.plan import Plan


def train(
    history: HistoryPath,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    model: Annotated[str | None, typer.Option(metavar="egad|mlad|linear", help="By default egad.")] = None,
    partitions: Annotated[
        Path | None, typer.Option(help="A file from `plantwatch partition`. By default they are found.")
    ] = None,
    scorer: Annotated[
        str | None, typer.Option(metavar="default|paper", help="`paper` is the network's own paper's, for comparison.")
    ] = None,
    false_alarms_per_day: Annotated[
        float | None, typer.Option(help="How many the whole plant may raise. By default about one.")
    ] = None,
    period: Annotated[
        str | None, typer.Option(help="The time between ticks, such as 10s. By default inferred.")
    ] = None,
    window: Annotated[int | None, typer.Option(help="The ticks that a forecast looks back on.")] = None,
    steps: Annotated[int | None, typer.Option(help="Train each network for at most this many steps.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed and history give the same bundle.")] = None,
    start: From = None,
    until: Until = None,
    device: Device = None,
    config: Config = None,
) -> None:
    """Learn what is normal from a history."""
    from plantwatch.detector.bundle import check_replaceable
    from plantwatch.detector.devices import resolve_device
    from plantwatch.detector.settings import TrainSettings
    from plantwatch.partitioner.partitions import read_partitions
    from plantwatch.partitioner.split import PartitionSettings
    from plantwatch.training.plan import plan_training

    settings = load_settings(
        TrainSettings,
        config,
        "train",
        model=model,
        scorer=scorer,
        false_alarms_per_day=false_alarms_per_day,
        period=period,
        window=window,
        steps=steps,
        seed=seed,
        device=device,
    )
    check_replaceable(out)
    device = resolve_device(settings.device)
    layout = read_partitions(partitions) if partitions else load_settings(PartitionSettings, config, "partition")
    plan = plan_training(read_span(history, start, until), settings, layout)
    _describe(plan, device)

    from plantwatch.training.train import train_bundle

    with progress_bar("Training") as show:
        bundle = train_bundle(plan, show)
    bundle.save(out)
    results.print(f"Wrote bundle {bundle.id} to {out}")


def read_span(path: Path, start: str | None, until: str | None) -> "History":
    from plantwatch.ingest.history import read_history
    from plantwatch.ingest.times import parse_time

    bounds = [None if text is None else parse_time(text) for text in (start, until)]
    return read_history(path).between(*bounds)


@contextmanager
def progress_bar(label: str) -> Iterator["Callable[[float], None]"]:
    """Gives a function to call with the share that is done."""
    from rich.progress import Progress

    with Progress(console=progress) as bar:
        task = bar.add_task(label, total=1)
        yield lambda done: bar.update(task, completed=done)
        bar.update(task, completed=1)


def name_some(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _describe(plan: "Plan", device: str) -> None:
    from plantwatch.ingest.times import format_duration, format_time

    table, settings = plan.table, plan.settings
    sensors = sum(len(partition.sensors) for partition in plan.partitions)
    sizes = [f"{partition.name} ({len(partition.sensors)})" for partition in plan.partitions]
    first, last = format_time(table.times[0]), format_time(table.times[-1])
    progress.print(f"History     {len(table.times):,} ticks of {format_duration(table.period)}, {first} to {last}")
    progress.print(f"Partitions  {len(sizes):,} with {sensors:,} sensors: {name_some(sizes, 8)}")
    progress.print(f"Window      {settings.warm_up} ticks, {format_duration(settings.warm_up * table.period)}")
    progress.print(
        f"Model       {settings.model} on {device}, about {plan.cpu_seconds():,.0f} s of one CPU core's work"
    )
    if gaps := plan.gaps():
        progress.print(f"Gaps        {gaps:,}, each followed by a new warm-up")
    if plan.absurd:
        counts = [f"{name} ({count:,})" for name, count in plan.absurd.most_common()]
        progress.print(f"Absurd      {plan.absurd.total():,} values, taken as missing: {name_some(counts)}")
    if missing := plan.missing():
        counts = [f"{name} ({count:,})" for name, count in missing.most_common()]
        progress.print(f"Missing     {missing.total():,} values: {name_some(counts)}")
    if plan.empty:
        progress.print(f"Left out    no value in the history: {name_some(plan.empty)}")
    if plan.unassigned:
        progress.print(f"Left out    in no partition: {name_some(plan.unassigned)}")
