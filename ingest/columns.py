"""A history's columns as times, values and labels. A cell that is none of these is an error that says where it is."""

from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.times import NEVER, epoch_milliseconds, parse_time

_WORDS = {"true": "1", "false": "0"} | dict.fromkeys(["", "na", "n/a", "null", "none"], "nan")
_LABELS = {"normal": "0", "attack": "1", "anomaly": "1"}


def parse_times(column: pl.Series) -> NDArray[np.int64]:
    if column.dtype in (pl.Datetime, pl.Date):
        times = column.dt.epoch("ms").fill_null(NEVER).to_numpy()
    elif column.dtype.is_numeric():
        times = epoch_milliseconds(column.to_numpy())
    else:
        text = column.cast(pl.String)
        spellings = text.drop_nulls().unique()
        parsed = pl.Series([_time_or_never(spelling) for spelling in spellings], dtype=pl.Int64)
        times = text.replace_strict(spellings, parsed, default=NEVER).to_numpy()
    _refuse(column, pl.Series(times < 0), "a time: write times as 2026-03-02T08:00:00Z or as epoch milliseconds")
    return times


def parse_values(column: pl.Series) -> pl.Series:
    """Numbers, with true and false as 1 and 0."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    values = column.cast(pl.String).cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        values = column.cast(pl.String).str.strip_chars().str.to_lowercase().replace(_WORDS)
        values = values.cast(pl.Float64, strict=False)
        _refuse(column, values.is_null() & column.is_not_null(), "a number: mend the cell or remove the column")
    return values


def parse_labels(column: pl.Series) -> NDArray[np.bool_]:
    words = column.cast(pl.String).str.replace_all(" ", "").str.to_lowercase().replace(_LABELS | _WORDS)
    labels = words.cast(pl.Float64, strict=False).fill_null(np.nan)
    _refuse(column, ~labels.is_in([0.0, 1.0]), "a label: write 0 for normal and 1 for anomalous")
    return (labels == 1).to_numpy()


def _time_or_never(text: str) -> int:
    with suppress(InputError):
        return parse_time(text)
    return NEVER


def _refuse(column: pl.Series, wrong: pl.Series, expected: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        cell = "a blank" if column[row] is None else repr(column[row])
        raise InputError(f"column {column.name!r} has {cell} in row {row + 1}, which is not {expected}.")
