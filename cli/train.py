"""`plantwatch train`: a history to a bundle."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.options import Device, Downtimes, HistoryPath, load_settings, progress, results
from plantwatch.cli.progress import progress_bar

if TYPE_CHECKING:
    from plantwatch.training.plan import Plan


@with_options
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
    average: Annotated[
        bool | None, typer.Option("--average", help="The history holds means, so a tick takes its readings' mean.")
    ] = None,
    downtime: Downtimes = None,
    window: Annotated[int | None, typer.Option(help="The ticks that a forecast looks back on.")] = None,
    steps: Annotated[int | None, typer.Option(help="Train each network for at most this many steps.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed and history give the same bundle.")] = None,
    device: Device = None,
    *,
    options: HistoryOptions,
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
        options.config,
        "train",
        model=model,
        scorer=scorer,
        false_alarms_per_day=false_alarms_per_day,
        period=period,
        average=average,
        downtime=downtime,
        window=window,
        steps=steps,
        seed=seed,
        device=device,
    )
    check_replaceable(out)
    device = resolve_device(settings.device)
    layout = (
        read_partitions(partitions) if partitions else load_settings(PartitionSettings, options.config, "partition")
    )
    plan = plan_training(options.read(history), settings, layout)
    _describe(plan, device)

    from plantwatch.training.train import train_bundle

    with progress_bar("Training") as show:
        bundle = train_bundle(plan, show)
    bundle.save(out)
    results.print(f"Wrote bundle {bundle.id} to {out}")


def _describe(plan: "Plan", device: str) -> None:
    from plantwatch.detector.settings import DAY
    from plantwatch.ingest.history.census import name_counts, name_some
    from plantwatch.ingest.times import format_duration, format_time

    table, settings = plan.table, plan.settings
    sensors = sum(len(partition.sensors) for partition in plan.partitions)
    sizes = [f"{partition.name} ({len(partition.sensors)})" for partition in plan.partitions]
    first, last = format_time(table.times[0]), format_time(table.times[-1])
    progress.print(f"History     {len(table.times):,} ticks of {format_duration(table.period)}, {first} to {last}")
    progress.print(f"Partitions  {len(sizes):,} with {sensors:,} sensors: {name_some(sizes)}")
    progress.print(f"Window      {settings.warm_up} ticks, {format_duration(settings.warm_up * table.period)}")
    progress.print(
        f"Model       {settings.model} on {device}, about {plan.cpu_seconds():,.0f} s of one CPU core's work"
    )
    if len(table.times) * table.period < DAY:
        progress.print("Short       under a day: expect many more false alarms than were asked for")
    if gaps := len(table.gaps()):
        progress.print(f"Gaps        {gaps:,}, each followed by a new warm-up")
    if absurd := plan.survey.absurd:
        progress.print(f"Absurd      {absurd.total():,} values, taken as missing: {name_counts(absurd)}")
    if missing := plan.survey.missing:
        progress.print(f"Missing     {missing.total():,} values: {name_counts(missing)}")
    if plan.interpolated is None:
        progress.print("Uneven      readings are held; if a historian kept only their corners, give --interpolate")
    if plan.empty:
        progress.print(f"Left out    no value in the history: {name_some(plan.empty, 20)}")
    if plan.unassigned:
        progress.print(f"Left out    in no partition: {name_some(plan.unassigned, 20)}")
