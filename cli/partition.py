"""`plantwatch partition`"""

from pathlib import Path
from typing import Annotated

import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.options import HistoryPath, load_settings, progress, results
from plantwatch.ingest.times import parse_duration


@with_options
def partition(
    history: HistoryPath,
    out: Annotated[Path, typer.Option(help="The JSON file to write, which you can edit.")],
    method: Annotated[str | None, typer.Option(metavar="spectral|umap-dbscan", help="By default, spectral.")] = None,
    locations: Annotated[Path | None, typer.Option(help="A CSV of sensor,location. It wins over the history.")] = None,
    max_size: Annotated[int | None, typer.Option(help="The most sensors in a partition.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same partitions.")] = None,
    period: Annotated[str | None, typer.Option(metavar="DURATION", help="Between ticks. By default, inferred.")] = None,
    *,
    options: HistoryOptions,
) -> None:
    """Group sensors that move together, for `train --partitions`."""
    from plantwatch.ingest.table import tabulate
    from plantwatch.partitioner.locations import read_locations
    from plantwatch.partitioner.partitions import write_partitions
    from plantwatch.partitioner.split import PartitionSettings, partition_sensors

    flags = {"method": method, "max_size": max_size, "seed": seed}
    settings = load_settings(PartitionSettings, options.config, "partition", **flags)
    past = options.read(history)
    places = past.locations | (read_locations(locations, past.sensors) if locations else {})
    if places and (lost := [name for name in past.sensors if name not in places]):
        progress.print(f"No location for {len(lost):,} of {len(past.sensors):,} sensors, such as {lost[0]}.")
    table = tabulate(past, parse_duration(period) if period else None)
    partitions = partition_sensors(table.sensors, table.values, places, settings)
    write_partitions(partitions, out)

    width = max(len(each.name) for each in partitions)
    for each in partitions:
        more = ", ..." if len(each.sensors) > 4 else ""
        results.print(f"{each.name:{width}}  {len(each.sensors):3} sensors  {', '.join(each.sensors[:4])}{more}")
    progress.print(f"Wrote the partitions of {len(table.sensors):,} sensors to {out}.")
