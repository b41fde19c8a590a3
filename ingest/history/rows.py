"""One sheet's rows as blocks of times and values."""

import re
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.history.cells import MISSING, Place, Qualities, Values, read_labels
from plantwatch.ingest.history.census import Census, count_cells, counted
from plantwatch.ingest.history.layout import Layout
from plantwatch.ingest.history.sheets import Sheet
from plantwatch.ingest.history.spool import Block
from plantwatch.ingest.history.stamps import Clock, Times, is_day_number, tell_hours_apart
from plantwatch.ingest.times import NEVER

_SUMMARY = re.compile(r"((grand )?totals?|sum|summe|average|avg|mean|min|minimum|max|maximum|count)\W*|#\w*\D.*")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?")


class SheetRows:
    def __init__(self, sheet: Sheet, layout: Layout, clock: Clock, census: Census) -> None:
        self.sheet, self.layout, self.clock, self.census = sheet, layout, clock, census
        self.label_error: str | None = None  # kept for whoever needs the labels, as training does not
        self._values = Values(clock.settings, sheet.separator)
        self._qualities = Qualities(clock.settings.good_quality)
        self._wide_sensors = None if layout.names else census.number(self._column_names())[None]
        self._rows = np.arange(0)  # the numbers of the batch's rows, for messages
        self._skipped: list[int] = []

    def blocks(self) -> Iterator[Block]:
        repeated: list[tuple[Block, Times]] = []
        row, direction = self.sheet.first_row, 0
        for cells in self.sheet.batches():
            self._rows, row = np.arange(row, row + cells.height), row + cells.height
            earliest, latest = self.clock.read(self.layout.stamps(cells))
            if not (timed := earliest != NEVER).all():
                self._skip(cells.filter(~timed), self._rows[~timed])
                cells, self._rows, earliest, latest = (
                    cells.filter(timed),
                    self._rows[timed],
                    earliest[timed],
                    latest[timed],
                )
            if cells.is_empty():
                continue
            block = self._block(cells, earliest)
            direction += np.sign(np.diff(earliest)).sum()
            if (twice := earliest != latest).any():  # these wait until the order of all of them is known
                repeated.append((block.take(twice), latest[twice]))
                block = block.take(~twice)
            yield block
        if repeated:
            yield self._in_their_hours(repeated, newest_first=direction < 0)
        self._account()

    def _column_names(self) -> list[str]:
        names = [self.sheet.header[column].strip() for column in self.layout.values]
        if [name.lower() for name in names] == ["value"] and self.sheet.name:
            self.census.remark("A file whose one column is `value` gives its own name to the sensor")
            return [re.sub(r"(?i)\.(csv|tsv|txt|parquet)(\.\w+)?$", "", PurePath(self.sheet.name).name)]
        return names

    def _block(self, cells: pl.DataFrame, times: Times) -> Block:
        layout, census = self.layout, self.census
        sensors = self._row_sensors(cells) if self._wide_sensors is None else self._wide_sensors
        values = self._read_values(cells)
        if not (known := np.isfinite(values)).all():
            self._count_faults(cells, sensors, np.isinf(values))
            if layout.is_long:  # a row without a value still says something: that the value is not known
                census.faults.update(count_cells(sensors, np.isnan(values)))
                values[~known] = MISSING
            census.blanks.update(count_cells(sensors, np.isnan(values)))
        if layout.qualities:
            bad, position = np.zeros_like(known), {column: index for index, column in enumerate(layout.values)}
            for column, judged in layout.qualities.items():
                verdicts = self._qualities.bad(cells.to_series(column), self._place([column]))
                bad[:, [position[each] for each in judged]] |= verdicts[:, None]
            census.bad_quality.update(count_cells(sensors, bad & known))
            values[bad], known[bad] = MISSING, False
        census.valued.update(count_cells(sensors, known))
        return Block(times, sensors, values, self._labels(cells))

    def _read_values(self, cells: pl.DataFrame) -> NDArray[np.float64]:
        """All text columns are read as one, since a step for each of ten thousand would be slow."""
        columns, kinds = np.array(self.layout.values), cells.dtypes
        plain = {kind: kind.is_float() or kind.is_integer() for kind in set(kinds)}
        is_number = np.array([plain[kinds[column]] for column in self.layout.values])
        values = np.empty((len(columns), cells.height))
        if is_number.any():
            values[is_number] = cells[:, columns[is_number].tolist()].to_numpy().T
        if texts := columns[~is_number].tolist():
            series = cells.get_columns()
            text = pl.concat([series[each] if kinds[each] == pl.String else _as_text(series[each]) for each in texts])
            values[~is_number] = self._values.read(text.rechunk(), self._place(texts)).reshape(len(texts), -1)
        return values.T

    def _row_sensors(self, cells: pl.DataFrame) -> NDArray[np.int32]:
        first, *rest = (cells.to_series(column).cast(pl.String) for column in self.layout.names)
        for part in rest:
            first = first + "/" + part
        spellings = first.fill_null("").unique(maintain_order=True)
        spelling = first.fill_null("").cast(pl.Enum(spellings)).to_physical().to_numpy()
        names = spellings.str.strip_chars().to_list()
        if "" in names:
            index = np.argmax(spelling == names.index(""))
            raise InputError(f"{self._place(self.layout.names)(int(index))} is blank: name the sensor.")
        endings = [""] if self.layout.is_long else [f"/{name}" for name in self._column_names()]
        sensors = [name + ending for name in names for ending in endings]
        if self.layout.location is not None:
            places, last = cells.to_series(self.layout.location), np.full(len(names), -1)
            located = np.flatnonzero(places.is_not_null().to_numpy())
            last[spelling[located]] = located
            found = zip(
                np.flatnonzero(last >= 0), places[last[last >= 0]].cast(pl.String).str.strip_chars(), strict=True
            )
            self.census.locations.update({names[at] + end: place for at, place in found if place for end in endings})
        return np.asarray(self.census.number(sensors).reshape(len(names), -1)[spelling])

    def _count_faults(self, cells: pl.DataFrame, sensors: NDArray[np.int32], faulty: NDArray[np.bool_]) -> None:
        self.census.faults.update(count_cells(sensors, faulty))
        rows, columns = np.nonzero(faulty)
        for sensor, first in zip(
            *np.unique(np.broadcast_to(sensors, faulty.shape)[faulty], return_index=True), strict=True
        ):
            if sensor not in self.census.fault_texts:
                text = cells.item(int(rows[first]), self.layout.values[columns[first]])
                self.census.fault_texts[int(sensor)] = str(text).strip()

    def _labels(self, cells: pl.DataFrame) -> NDArray[np.bool_]:
        if (column := self.layout.label) is not None and not self.label_error:
            try:
                return read_labels(cells.to_series(column), self.sheet.header[column], self._place([column]))
            except InputError as error:
                self.label_error = f"{self.sheet.name or 'The data frame'}: {error}"
        return np.zeros(cells.height, bool)

    def _skip(self, cells: pl.DataFrame, rows: NDArray[np.int64]) -> None:
        """Rows without a time may be blank, or hold units, totals or the header again. None may hold readings."""
        header, time = [name.strip() for name in self.sheet.header], self.layout.time[0]
        for number, row in zip(rows.tolist(), cells.iter_rows(), strict=True):
            texts = ["" if cell is None else str(cell).strip() for cell in row]
            if not any(texts) or texts == header:
                continue
            if header[time] and header[time] in texts and number > self.sheet.first_row:
                raise InputError(f"row {number} is another header with other columns: save each table as its own file.")
            values = [texts[column] for column in self.layout.values if texts[column]]
            numbers = sum(bool(_NUMBER.fullmatch(value.lower())) for value in values)
            is_summary = any(_SUMMARY.fullmatch(text.lower()) for text in (texts[0], texts[time]))
            is_reading = re.match(r"\d", texts[time]) or (numbers and numbers >= len(values) / 2)
            if values and is_reading and not is_summary:
                is_serial = is_day_number(texts[time])
                fix = "--time-format excel if it counts days" if is_serial else "--time-column or --time-format"
                stamp = " ".join(texts[column] for column in self.layout.time).strip()
                raise InputError(
                    f"column {header[time]!r} in row {number} has {repr(stamp) if stamp else 'a blank'}, which is not "
                    f"a time: write it as 2026-03-02T08:00:00Z, or give {fix}."
                )
            self._skipped.append(number)

    def _in_their_hours(self, repeated: list[tuple[Block, Times]], newest_first: bool) -> Block:
        blocks, latest = zip(*repeated, strict=True)
        block = Block(*map(np.concatenate, zip(*blocks, strict=True)))
        if self._wide_sensors is not None:
            block = block._replace(sensors=self._wide_sensors)
        series = np.broadcast_to(block.sensors[:, 0], block.times.shape)
        times, doubtful = tell_hours_apart(block.times, np.concatenate(latest), series, newest_first)
        if doubtful:
            self.census.remark(f"Put in the first of two hours that the clocks repeat: {counted(doubtful, 'row')}")
        return block._replace(times=times)

    def _account(self) -> None:
        for column, reason in self.layout.left_out.items():
            self.census.left_out[reason][self.sheet.header[column].strip() or f"column {column + 1}"] = None
        if self._values.mark == ",":
            self.census.remark("Numbers have a decimal comma")
        if self._qualities.zero_is_good is not None:
            self.census.remark(
                f"Quality 0 is {'good, as in OPC UA' if self._qualities.zero_is_good else 'bad, as in OPC DA'}"
            )
        if self.sheet.first_row > 2:
            self.census.remark(f"The header is in row {self.sheet.first_row - 1}; the rows above it are left out")
        if self._skipped:
            count, name = counted(len(self._skipped), "row"), PurePath(self.sheet.name).name or "the frame"
            self.census.remark(f"Left out, as no reading: {count} of {name}, first row {self._skipped[0]}")

    def _place(self, columns: list[int]) -> Place:
        """For the cells of `columns`, one column after another."""
        rows = self._rows
        return lambda index: (
            f"column {self.sheet.header[columns[index // len(rows)]]!r} in row {rows[index % len(rows)]}"
        )


def _as_text(column: pl.Series) -> pl.Series:
    """Lists, durations and the like have no text, and so no value."""
    has_text = not column.dtype.is_nested() and column.dtype not in (pl.Duration, pl.Binary, pl.Object)
    return column.cast(pl.String) if has_text else pl.Series([None] * len(column), dtype=pl.String)
