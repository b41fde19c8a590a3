"""A simulation as a history file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pyarrow.parquet as pq  # type: ignore[import-untyped, unused-ignore]

from plantwatch.errors import InputError
from plantwatch.generator.messages import message_frames
from plantwatch.generator.simulation import Simulation

WIDEST = 10_000  # beyond this many columns, a file is mostly the columns' descriptions


def write_history(
    simulation: Simulation, path: Path, long: bool | None = None, on_progress: Callable[[int], None] = lambda _: None
) -> None:
    """Write CSV or Parquet, by the name's ending, whole or not at all.

    Unless `long` says otherwise, the file is wide for all but the largest plants. Only a long one holds locations.
    `on_progress` is given the time of the latest tick written.
    """
    write = {".parquet": _write_parquet, ".csv": _write_csv}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path} does not name a format: end it in .parquet or .csv.")
    if long is None:
        long = len(simulation.plant.sensors) > WIDEST

    def frames() -> Iterator[pl.DataFrame]:
        for frame in _long_frames(simulation) if long else _wide_frames(simulation):
            yield frame.with_columns(pl.first().cast(pl.Datetime("ms", "UTC")))
            if len(frame):
                on_progress(frame.item(-1, 0))

    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".plantwatch-") as folder:
        draft = Path(folder, path.name)
        write(frames(), draft)
        draft.replace(path)


def _long_frames(simulation: Simulation) -> Iterator[pl.DataFrame]:
    return message_frames(simulation.readings(), simulation.plant.names, simulation.plant.locations)


def _wide_frames(simulation: Simulation) -> Iterator[pl.DataFrame]:
    names = simulation.plant.names
    for times, values in simulation.rows():
        yield pl.DataFrame({"time": times, **dict(zip(names, values.T.copy(), strict=True))}, nan_to_null=True)


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    first = next(frames).to_arrow()
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(frame.to_arrow())


def _write_csv(frames: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            frame.write_csv(file, include_header=number == 0, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
