"""Which of a sheet's columns is what, from their names and their first cells."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from plantwatch.errors import InputError
from plantwatch.ingest.history.settings import HistorySettings
from plantwatch.ingest.history.sheets import Sheet
from plantwatch.ingest.history.stamps import CLOCK, DATE, is_date, is_stamp, names_time
from plantwatch.ingest.states import STATES

# Matched against a name's words in lower case. Of several patterns the first that fits wins.
_NAME = (
    "name",
    "(sensor|tag)( ?(name|id|path))?",
    "(field|var|variable|signal|metric|point|item|node|channel|parameter)( ?(name|id))?|key|messstelle",
)
_VALUE = ("value", "val|var ?value|(mess)?wert|reading|v")
_QUALITY = ("quality( ?code)?", "status( ?code)?|q|qualität")
_LABEL = (
    "labels?|(is ?)?(attack|anomaly|anomalous|outlier)|att flag|normal attack|ground truth",
    "class|is ?fault|fault ?number",
    r"(attack|anomaly) .*|.* (label|lable)|change ?point",
)
_UNUSED = {
    "a row number": r"|row( (number|id))?|index( level \d+)?|idx|id|no|nr|unnamed \d+",
    "a note": "notes?|comments?|remarks?|description|annotation|units?|operator|kommentar|bemerkung",
}
_SAMPLE_ROWS = 8


@dataclass(frozen=True)
class Layout:
    """Columns by their position."""

    time: list[int]  # one, or a date and a clock
    values: list[int]
    names: list[int]  # none if the header names the sensors; with several values, each name has a sensor for each
    location: int | None
    label: int | None
    qualities: dict[int, list[int]]  # each with the value columns that it judges
    left_out: dict[int, str]  # each with the reason

    @property
    def is_long(self) -> bool:
        """A row is one reading."""
        return bool(self.names) and len(self.values) == 1

    def stamps(self, cells: pl.DataFrame) -> pl.Series:
        first, *rest = (cells.to_series(column) for column in self.time)
        return first.cast(pl.String).str.strip_chars() + " " + rest[0].cast(pl.String) if rest else first


class _Columns:
    """Hands out each column once."""

    def __init__(self, header: tuple[str, ...]) -> None:
        self.header = header
        self.free = {column: " ".join(re.findall(r"[^\W_]+", name.lower())) for column, name in enumerate(header)}

    def take(self, name: str, option: str) -> int:
        found = [column for column in self.free if self.header[column].strip().lower() == name.strip().lower()]
        if not found:
            some = ", ".join(map(repr, self.header[:8]))
            raise InputError(f"no column is called {name!r}: give {option} one of the header's, such as {some}.")
        return self.claim(found[:1])[0]

    def matching(self, *patterns: str) -> list[int]:
        fits = [re.compile(pattern).fullmatch for pattern in patterns]
        return list(dict.fromkeys(column for fit in fits for column, words in self.free.items() if fit(words)))

    def claim(self, columns: list[int]) -> list[int]:
        for column in columns:
            del self.free[column]
        return columns


def split_pairs(sheet: Sheet, settings: HistorySettings) -> list[Sheet]:
    """Trend tools give each sensor two columns, its own times and its values. Each such pair is a table."""
    width = len(sheet.header) - (not sheet.header[-1])
    if settings.time_column or width < 4 or width % 2 or len(set(map(names_time, sheet.header[:width:2]))) > 1:
        return [sheet]
    sample = _sample(next(sheet.batches(), pl.DataFrame())[:, :width])
    if [column for column, cells in sample.items() if _mostly(is_date, cells)] != list(range(0, width, 2)):
        return [sheet]

    def pair(columns: slice) -> Sheet:
        return replace(
            sheet, header=sheet.header[columns], batches=lambda: (each[:, columns] for each in sheet.batches())
        )

    return [pair(slice(first, first + 2)) for first in range(0, width, 2)]


def find_layout(sheet: Sheet, settings: HistorySettings) -> Layout:
    cells = next(sheet.batches(), pl.DataFrame())
    if cells.is_empty() or cells.width < 2:
        raise InputError("a history needs a header, and below it rows with a time and values.")
    columns = _Columns(sheet.header)
    ignored = {name.strip().lower() for name in settings.ignore_columns}
    unwanted = [column for column, name in enumerate(sheet.header) if name.strip().lower() in ignored]
    left_out = dict.fromkeys(columns.claim(unwanted), "ignored")
    time, other_times = _find_time(columns, cells, settings.time_column)
    left_out |= dict.fromkeys(other_times, "another time")

    names = [columns.take(name, "--name-column") for name in settings.name_columns]
    values = [columns.take(settings.value_column, "--value-column")] if settings.value_column else []
    if values or (columns.matching(*_VALUE) and (names or columns.matching(*_NAME))):
        names = names or columns.claim(columns.matching(*_NAME)[:1])
        values = values or columns.claim(columns.matching(*_VALUE)[:1])
        if not names:
            raise InputError("no column seems to name each row's sensor: give it as --name-column.")
    labels = [columns.take(settings.label_column, "--label-column")] if settings.label_column else []
    labels += columns.claim(columns.matching(*_LABEL))
    left_out |= dict.fromkeys(labels, "a label")

    location = next(iter(columns.claim(columns.matching("location"))), None) if names else None
    if values:
        qualities = dict.fromkeys(columns.claim(columns.matching(*_QUALITY)[:1]), values)
        left_out |= dict.fromkeys(columns.free, "not a time, name or value")
    else:
        for reason, pattern in _UNUSED.items():
            unused = [each for each in columns.matching(pattern) if sheet.header[each].strip() != "NO"]  # the gas
            left_out |= {each: reason if sheet.header[each].strip() else "no name" for each in columns.claim(unused)}
        qualities = _wide_qualities(columns)
        values = list(columns.free)
        _check_names(sheet, values)
    layout = Layout(time, values, names, location, next(iter(labels), None), qualities, left_out)
    _check_one_series_a_name(sheet, layout, cells)
    return layout


def _sample(cells: pl.DataFrame) -> dict[int, tuple[str, ...]]:
    rows = [[str(cell).strip() for cell in row] for row in cells.head(_SAMPLE_ROWS).rows()]
    return dict(enumerate(zip(*rows, strict=True)))


def _mostly(test: Callable[[str], object], cells: tuple[str, ...]) -> bool:
    """Among the cells with a digit, so that neither a row of units nor one stray date decides."""
    fitting = sum(map(bool, map(test, cells)))
    return fitting > 0 and 2 * fitting >= sum(any(map(str.isdigit, cell)) for cell in cells)


def _find_time(columns: _Columns, cells: pl.DataFrame, chosen: str | None) -> tuple[list[int], list[int]]:
    """The columns that give a row's time, and the others that hold times."""
    sample = _sample(cells)
    named = [column for column in columns.free if names_time(columns.header[column])]
    clocks = [column for column in columns.free if _mostly(CLOCK.fullmatch, sample[column])]
    dated = [each for each in columns.free if _mostly(is_stamp if each in named else is_date, sample[each])]
    if chosen:
        time = columns.take(chosen, "--time-column")
    else:
        found = [each for each in dated if each in named] or dated or named or list(columns.free)[:1]
        if len(found) > 1 and not clocks:  # a column of bare dates only repeats part of the time
            found = [each for each in found if not all(map(DATE.fullmatch, sample[each]))] or found
        if len({sample[column] for column in found}) > 1:
            listed = " and ".join(repr(columns.header[column]) for column in found[:3])
            raise InputError(f"columns {listed} all hold times: choose one with --time-column.")
        time = columns.claim(found[:1])[0]
    days = [each for each in dated if any(map(DATE.fullmatch, sample[each]))]
    clocks.sort(key=lambda column: column not in named)
    parts = [days[0], time] if time in clocks and days else [time, clocks[0]] if time in days and clocks else [time]
    others = columns.claim([each for each in dict.fromkeys(dated + clocks) if each in columns.free])
    return parts, [each for each in others if each not in parts]


def _wide_qualities(columns: _Columns) -> dict[int, list[int]]:
    """`FIT101 Quality` judges FIT101. A bare `Quality` judges the columns since the last one, or else the whole row."""
    # A `status` is a sensor like any other, unless it stands beside a `value`.
    bare = columns.claim(columns.matching(*_QUALITY[: 2 if columns.matching(_VALUE[0]) else 1]))
    sensors = {words.removesuffix(" value"): column for column, words in columns.free.items()}
    qualities = {
        column: [sensors[stem]]
        for column in columns.matching(".* quality")
        if (stem := columns.free[column].removesuffix(" quality")) in sensors
    }
    columns.claim(list(qualities))
    for before, column in zip([-1, *bare], bare, strict=False):
        qualities[column] = [each for each in columns.free if len(bare) == 1 or before < each < column]
    return qualities


def _check_names(sheet: Sheet, values: list[int]) -> None:
    if not values:
        raise InputError("there is no sensor's column beside the time: name each in the header.")
    name, count = Counter(sheet.header[column].strip() for column in values).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are called {name!r}: give each its own name in the header.")


def _check_one_series_a_name(sheet: Sheet, layout: Layout, cells: pl.DataFrame) -> None:
    """Two machines' readings under one name would pass for one sensor's, and be mixed up or dropped as repeats."""
    keys = cells[:, layout.time + layout.names]
    repeats = keys.height - keys.n_unique()
    suspects = [column for column, reason in layout.left_out.items() if reason not in ("ignored", "a label")]
    if repeats >= keys.height / 4:
        suspects += [] if layout.is_long else layout.values
    else:
        suspects = layout.values if len(layout.values) == 2 and not layout.names else []
    for column in suspects:
        cell = cells.to_series(column)
        kinds = cell.n_unique()
        if not 1 < kinds < len(cell):
            continue
        if repeats < keys.height / 4:
            tells_apart = _is_names(cell)
        else:
            resolved = keys.with_columns(cell).n_unique() - keys.n_unique()
            is_number_of_machine = resolved == repeats and kinds <= math.ceil(keys.height / keys.n_unique())
            tells_apart = resolved > repeats / 2 and (_is_names(cell) or is_number_of_machine)
        if tells_apart:
            options = " ".join(f"--name-column {sheet.header[each]!r}" for each in [column, *layout.names])
            raise InputError(
                f"column {sheet.header[column]!r} seems to tell sensors apart: if it does, give {options}, "
                f"or else --ignore-column {sheet.header[column]!r}."
            )


def _is_names(cells: pl.Series) -> bool:
    words = cells.cast(pl.String).str.to_lowercase()
    return words.str.contains(r"^\s*\pL").all() and not words.has_nulls() and not words.is_in(list(STATES)).any()
