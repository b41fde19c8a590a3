"""History files: CSV or Parquet, wide (a column for each sensor) or long (a row for each reading)."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.columns import parse_labels, parse_times, parse_values
from plantwatch.ingest.readings import Readings, make_readings
from plantwatch.ingest.times import FOREVER, NEVER, format_time

_TIME_NAMES = ("timestamp", "time", "datetime", "date")
_SENSOR_NAMES = ("name", "sensor", "tag")
_CHUNK_READINGS = 500_000


class Labels(NamedTuple):
    times: NDArray[np.int64]
    anomalous: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class History:
    """Rows in time order. A wide file's rows have a value for each sensor; a long file's have one, for `row_sensor`."""

    sensors: tuple[str, ...]
    locations: dict[str, str]
    times: NDArray[np.int64]
    values: pl.DataFrame
    row_sensor: NDArray[np.uint32] | None = None
    label_column: pl.Series | None = None

    @property
    def span(self) -> tuple[int, int]:
        return int(self.times[0]), int(self.times[-1])

    @property
    def labels(self) -> Labels | None:
        return None if self.label_column is None else Labels(self.times, parse_labels(self.label_column))

    def between(self, start: int | None, end: int | None) -> "History":
        """The rows from `start` up to, but without, `end`."""
        bounds = [NEVER if start is None else start, FOREVER if end is None else end]
        rows = slice(*self.times.searchsorted(bounds).tolist())
        if rows.start >= rows.stop:
            first, last = map(format_time, self.span)
            raise InputError(f"No reading is in the chosen span: the history runs from {first} to {last}.")
        return replace(
            self,
            times=self.times[rows],
            values=self.values[rows],
            row_sensor=None if self.row_sensor is None else self.row_sensor[rows],
            label_column=None if self.label_column is None else self.label_column[rows],
        )

    def readings(self, slots: Mapping[str, int] | None = None) -> Iterator[Readings]:
        """Chunks in time order. `sensor` indexes `sensors`, or is from `slots`, which leaves the other sensors out."""
        slot = np.array([index if slots is None else slots.get(name, -1) for index, name in enumerate(self.sensors)])
        step = max(_CHUNK_READINGS // self.values.width, 32)
        for first in range(0, len(self.times), step):
            rows = slice(first, first + step)
            values = self.values[rows].to_numpy(order="c")
            if self.row_sensor is None:
                row, sensor = np.nonzero(~np.isnan(values))  # a blank cell is no reading, so the last one holds
                readings = make_readings(slot[sensor], self.times[rows][row], values[row, sensor])
            else:
                readings = make_readings(slot[self.row_sensor[rows]], self.times[rows], values[:, 0])
            yield readings.compress(readings["sensor"] >= 0)


def read_history(path: Path) -> History:
    try:
        return from_frame(pl.read_parquet(path, glob=False) if _is_parquet(path) else _read_csv(path))
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} is neither Parquet nor comma-separated text in UTF-8: {cause}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def from_frame(frame: pl.DataFrame) -> History:
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    if frame.is_empty() or frame.width < 2:
        raise InputError("a history needs a header, a time column and values, separated by commas.")
    named = {name.lower(): name for name in frame.columns}
    dated = [name for name, kind in frame.schema.items() if kind in (pl.Datetime, pl.Date)]
    time = [*(named[name] for name in _TIME_NAMES if name in named), *dated, frame.columns[0]][0]
    times = parse_times(frame[time])
    order = times.argsort(kind="stable")
    label = named.get("label")
    label_column = frame[label][order] if label else None

    sensor = next((named[name] for name in _SENSOR_NAMES if name in named), None)
    if sensor is None or "value" not in named:
        # pandas saves its row numbers under a blank name, or in Parquet as __index_level_0__.
        sensors = sorted(set(frame.columns) - {time, label, "", "__index_level_0__"})
        if not sensors:
            raise InputError(f"there is no sensor's column beside {time!r}.")
        values = pl.DataFrame([parse_values(frame[name]) for name in sensors])
        return History(tuple(sensors), {}, times[order], values[order], None, label_column)

    names = frame[sensor].cast(pl.String)
    if names.has_nulls():
        raise InputError(f"column {names.name!r} is blank in row {names.is_null().arg_true()[0] + 1}.")
    sensors = sorted(names.unique())
    row_sensor = names.cast(pl.Enum(sensors)).to_physical().cast(pl.UInt32).to_numpy()
    locations = {}
    if "location" in named:
        located = pl.DataFrame([names, frame[named["location"]].cast(pl.String)]).drop_nulls()
        locations = dict(located.unique(names.name, keep="last").iter_rows())
    values = parse_values(frame[named["value"]]).to_frame()
    return History(tuple(sensors), locations, times[order], values[order], row_sensor[order], label_column)


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _read_csv(path: Path) -> pl.DataFrame:
    # The header is read as a row, since polars would quietly rename a repeated column.
    cells = pl.read_csv(path, has_header=False, infer_schema=False, glob=False)
    header = [(name or "").strip() for name in cells.row(0)]
    name, count = Counter(header).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are called {name!r}: give each its own name in the first row.")
    return cells[1:].rename(dict(zip(cells.columns, header, strict=True)))
