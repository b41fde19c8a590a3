"""Users' frames to histories, and results to frames."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
import pyarrow as pa

from plantwatch.alarms.message import Alarm
from plantwatch.errors import InputError
from plantwatch.evaluation.backtest import Backtest
from plantwatch.evaluation.summary import gather_episodes
from plantwatch.ingest.history import History, HistorySettings, from_frame, read_history
from plantwatch.ingest.times import FOREVER, parse_time

if TYPE_CHECKING:
    import pandas as pd

type Place = str | PathLike[str]
type Source = pl.DataFrame | pl.LazyFrame | pd.DataFrame | Place

_TIME = pl.Datetime("ms", "UTC")
_ALARM: dict[str, pl.DataType] = {
    **dict.fromkeys(("started", "ended"), _TIME),
    **dict.fromkeys(("kind", "partition", "location", "sensor"), pl.String()),
    **dict.fromkeys(("value", "expected", "peak"), pl.Float64()),
    "sensors": pl.List(pl.String),
    "incident": _TIME,
    **dict.fromkeys(("id", "bundle"), pl.String()),
}


def open_history(source: Source, settings: HistorySettings | None) -> History:
    if isinstance(source, str | PathLike):
        return read_history(Path(source), settings)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return from_frame(source.lazy().collect(), settings)
    return from_frame(_from_pandas(source), settings)


def scores_frame(backtest: Backtest) -> pl.DataFrame:
    columns = {"time": backtest.times, "score": backtest.scores, "alarm": backtest.active}
    return pl.DataFrame(columns, nan_to_null=True).cast({"time": _TIME})


def alarms_frame(alarms: Sequence[Alarm]) -> pl.DataFrame:
    """A row for each alarm, not for each of its messages."""
    rows = []
    for episode in gather_episodes(alarms):
        alarm, ended = episode.worst, None if episode.end == FOREVER else episode.end
        lead = next(((first.name, first.value, first.expected) for first in alarm.sensors), (None, None, None))
        what = alarm.kind, alarm.partition, alarm.location, *lead, episode.peak, episode.sensors
        rows.append((episode.start, ended, *what, parse_time(episode.incident), alarm.id, alarm.bundle))
    return pl.DataFrame(rows, _ALARM, orient="row")


def _from_pandas(frame: "pd.DataFrame") -> pl.DataFrame:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A {type(frame).__name__} is not a history: give a pandas or polars DataFrame, or a path.")
    # An index of times is data, and so is a named one. Row numbers are not.
    is_data = isinstance(frame.index, pd.DatetimeIndex) or any(frame.index.names)
    index = frame.index.to_frame().items() if is_data else ()
    columns = [(name or "time", cells) for name, cells in index if name not in frame.columns or not name]
    columns += frame.items()
    names = pd.Index([str(name) for name, _ in columns])
    if names.has_duplicates:
        raise InputError(f"The data frame has two columns named {names[names.duplicated()][0]!r}: rename or drop one.")
    return pl.DataFrame({name: _series(cells) for name, (_, cells) in zip(names, columns, strict=True)})


def _series(cells: "pd.Series") -> pl.Series:
    try:
        return pl.Series(pa.array(cells, from_pandas=True))
    except pa.ArrowException:  # numbers among words such as "Bad Input", which are read as a CSV file's would be
        return pl.Series(pa.array(cells.astype("string"), from_pandas=True))
