"""A history's times as they are spelt, and the local clock that they were read from."""

import re
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.history.settings import HistorySettings
from plantwatch.ingest.times import NEVER, epoch_milliseconds, format_time

Times = NDArray[np.int64]

_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%y", "%d.%m.%Y", "%d-%b-%y", "%d-%b-%Y", "%d %B %Y"]
_DATES += ["%B %d, %Y", "%B %d %Y"]
_DAY_FIRST = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"]
_MONTH_FIRST = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"]
_CLOCKS = ["T%H:%M:%S%.f", " %H:%M:%S%.f", "T%H:%M", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p", "T%H%M%S", "%H%M%S", ""]
_RESPELLINGS = {r"^(\S+ \d\d?)$": "$1:00", r"(:\d\d),(\d)": "$1.$2", r", (\d\d?:)": " $1", r" ?(UTC|GMT)$": "Z"}
_FIRST, _LAST = 0, 7_258_118_400_000  # 1970 to 2200
_DAY = 86_400_000
_SIDES: tuple[Literal["earliest", "latest"], ...] = ("earliest", "latest")
_EXCEL_EPOCH = 25_569  # 1970 as a spreadsheet's day number

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(rf"(\d{{1,4}}|{_MONTH})[-/. ](\d\d?|{_MONTH})(?:[-/.]|,? )\d{{2,4}}", re.IGNORECASE)
CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?", re.IGNORECASE)
_STAMP = re.compile(rf"{DATE.pattern}([T ,]+\d\d?(:[\d:.,]+)?[ a-z]*([-+][\d:]+)?)?|\d{{8}}T[\d.]+Z?", re.IGNORECASE)
_EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d*)?")
_TIME_NAME = re.compile(
    r"[\W_]*((date|event|local)?[\W_]?time|t|date|datum|zeit|uhrzeit|ts)[\W_]?(stamp|stempel)?(\W+utc\W*|_utc)?"
)


def names_time(name: str) -> bool:
    return name.lower() != "t" and bool(_TIME_NAME.fullmatch(name.lower()))  # T is as often a temperature


def is_date(cell: str) -> bool:
    return bool(_STAMP.fullmatch(cell.strip()))


def is_day_number(cell: str) -> bool:
    """A spreadsheet's date that has lost its format."""
    return bool(re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", cell))


def is_stamp(cell: str) -> bool:
    return is_date(cell) or bool(_EPOCH.fullmatch(cell.strip()))


class Clock:
    """Reads the times of all of a history's files, so that a 17/03 in one of them explains the 01/03 in another."""

    def __init__(self, settings: HistorySettings, all_stamps: Callable[[], Iterable[pl.Series]]) -> None:
        self.settings = settings
        self.day_first = settings.day_first
        self.read_local_times = False
        self._all_stamps = all_stamps
        self._formats = [settings.time_format] if settings.time_format else []

    def read(self, stamps: pl.Series) -> tuple[Times, Times]:
        """The earliest and the latest instant that each may mean, which differ in an hour that the clocks repeat.

        Both are NEVER for what is no time.
        """
        if stamps.dtype in (pl.Datetime, pl.Date):
            times = stamps.dt.epoch("ms").fill_null(NEVER).to_numpy()
            local = np.full(len(times), not getattr(stamps.dtype, "time_zone", None))
        elif self.settings.time_format == "excel":
            days = stamps.cast(pl.String).str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
            # Ten decimals of a day are a few microseconds off, which would put a reading into the next tick.
            times = ((days - _EXCEL_EPOCH) * _DAY).round().cast(pl.Int64, strict=False).fill_null(NEVER).to_numpy()
            local = np.ones(len(times), bool)
        elif stamps.dtype.is_numeric() and not self.settings.time_format:
            times, local = epoch_milliseconds(stamps.to_numpy()), np.zeros(len(stamps), bool)
        else:
            runs = stamps.cast(pl.String).rle().struct.unnest()  # a long file repeats each time for every sensor
            times, local = (each.repeat(runs["len"].to_numpy()) for each in self._read_text(runs["value"]))
        valid = (times >= _FIRST) & (times < _LAST)
        times, local = np.where(valid, times, NEVER), local & valid
        self.read_local_times |= bool(local.any())
        if not self.settings.timezone:
            return times, times
        wall = pl.Series(times[local]).cast(pl.Datetime("ms")).dt
        earliest, latest = times.copy(), times
        for instants, side in zip((earliest, latest), _SIDES, strict=True):
            zoned = wall.replace_time_zone(self.settings.timezone, ambiguous=side, non_existent="null")
            if zoned.has_nulls():
                skipped = stamps.filter(local).filter(zoned.is_null())[0]
                raise InputError(f"clocks in {self.settings.timezone} skipped {skipped}: correct it, or --timezone.")
            instants[local] = zoned.dt.epoch("ms").to_numpy()
        return earliest, latest

    def _read_text(self, text: pl.Series) -> tuple[Times, NDArray[np.bool_]]:
        times, local = np.full(len(text), NEVER), np.zeros(len(text), bool)

        def apply(format: str) -> None:
            unread = np.flatnonzero(times == NEVER)
            times[unread] = _strptime(text[unread], format)
            local[unread] = not re.search(r"%[:#]*z|%[s+]|[^%]Z$", format)

        for format in self._formats:
            apply(format)
        if self.settings.time_format or (times != NEVER).all():
            return times, local
        text = _respell(text)
        for format in self._formats:
            apply(format)
        # One example of each shape that is left, such as 0/0/0 0:0, finds the format for all of its kind.
        while True:
            left = text.filter(times == NEVER).drop_nulls()
            examples = left.filter(left.str.replace_all(r"\d+", "0").is_first_distinct())
            found = (self._find_format(example) for example in examples if is_date(example) or example.isdigit())
            if not (new := next(filter(None, found), None)):
                break
            self._formats.append(new)
            apply(new)
        unread = np.flatnonzero(times == NEVER)
        numbers = text[unread].str.replace(r"^\d[.,]\d{1,8}E.*", "")  # a spreadsheet has rounded these by hours
        times[unread] = epoch_milliseconds(numbers.cast(pl.Float64, strict=False).to_numpy())
        local[unread] = False
        return times, local

    def _find_format(self, example: str) -> str | None:
        if example.isdigit() and (len(example) not in (8, 14) or not example.startswith(("19", "20"))):
            return None
        if format := _first_fit(example, _DATES):
            return format
        if self.day_first is None and _first_fit(example, _DAY_FIRST + _MONTH_FIRST):
            self.day_first = self._settle_day_first(example)
        return _first_fit(example, _DAY_FIRST if self.day_first else _MONTH_FIRST)

    def _settle_day_first(self, example: str) -> bool:
        for stamps in self._all_stamps():
            parts = stamps.cast(pl.String).str.extract_groups(r"^\s*(\d\d?)[-/](\d\d?)[-/]").struct.unnest()
            first, second = ((part.cast(pl.Int8) > 12).sum() for part in parts)
            if first or second:
                return first > second
        raise InputError(f"in {example!r} either the day or the month is first: give --day-first or --month-first.")


def tell_hours_apart(
    earliest: Times, latest: Times, sensor: NDArray[np.int32], newest_first: bool
) -> tuple[Times, int]:
    """For a file's rows in repeated hours: their instants, and how many stay in doubt and get the earlier one.

    The second hour starts where the clock turns back, in the file as a whole or else among one sensor's rows.
    """
    times, doubtful = earliest.copy(), 0
    order = np.arange(len(times))[:: -1 if newest_first else 1]
    for night in _groups(order, _nights(earliest)):
        # Rows that go by sensor turn back at each new sensor, too.
        by_sensor = np.count_nonzero(np.diff(sensor[night])) < len(np.unique(sensor[night]))
        for rows in [night] if len(_turns(earliest[night])) == 1 and not by_sensor else _groups(night, sensor):
            turns = _turns(earliest[rows])
            if len(turns) > 1:
                raise InputError(
                    f"the clocks went back after {format_time(earliest[rows[0]])}, and the rows are in no order that "
                    "tells the two hours apart: export them in time order, or in UTC."
                )
            if len(turns):
                times[rows[turns[0] :]] = latest[rows[turns[0] :]]
            else:
                doubtful += len(rows)
    return times, doubtful


def _nights(times: Times) -> Times:
    """One number for all the times of one clock change."""
    distinct = np.unique(times)
    return distinct[np.diff(distinct, prepend=NEVER) > _DAY].searchsorted(times, "right")


def _groups(rows: Times, keys: NDArray[np.integer[Any]]) -> list[Times]:
    rows = rows[keys[rows].argsort(kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1)


def _turns(times: Times) -> Times:
    steps = np.diff(times)
    return np.flatnonzero(steps < 0 if steps.any() else steps == 0) + 1  # hourly rows only repeat their time


def _respell(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars(' \t"')
    for pattern, replacement in _RESPELLINGS.items():
        text = text.str.replace(pattern, replacement)
    return text


def _first_fit(example: str, dates: list[str]) -> str | None:
    formats = ["".join(parts) for parts in product(dates, _CLOCKS, ["", "%#z"]) if parts[1] or not parts[2]]
    return next((format for format in formats if _strptime(pl.Series([example]), format)[0] != NEVER), None)


def _strptime(text: pl.Series, format: str) -> Times:
    times = text.str.to_datetime(format, time_unit="ms", strict=False).dt.epoch("ms").fill_null(NEVER).to_numpy()
    return np.where((times >= _FIRST) & (times < _LAST), times, NEVER)
