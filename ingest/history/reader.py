"""A history: the readings of any number of files, in time order. docs/histories.md lists what they may look like."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.history.cells import MISSING
from plantwatch.ingest.history.census import Census, counted
from plantwatch.ingest.history.corners import fill_lines, is_corners
from plantwatch.ingest.history.exports import blaming, open_sheets
from plantwatch.ingest.history.layout import find_layout, split_pairs
from plantwatch.ingest.history.rhythm import Series, sample_series, some_slots
from plantwatch.ingest.history.rows import SheetRows
from plantwatch.ingest.history.settings import HistorySettings
from plantwatch.ingest.history.sheets import Sheet, frame_sheet
from plantwatch.ingest.history.spool import Block, Spool
from plantwatch.ingest.history.stamps import Clock
from plantwatch.ingest.readings import Readings, make_readings
from plantwatch.ingest.times import FOREVER, NEVER, format_time

Cells = tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.float64]]  # sensor, time and value of each reading


class Labels(NamedTuple):
    times: NDArray[np.int64]
    anomalous: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class History:
    sensors: tuple[str, ...]
    locations: dict[str, str]
    span: tuple[int, int]  # the first and the last row's time
    notes: tuple[str, ...]  # what was understood and what was left out, a line each
    format: str
    _spool: Spool
    _numbers: list[int]  # [sensor], as the spool knows it
    _folder: str = ""  # that was taken off each name
    _labelled: Spool | None = None  # the rows as they were read, if they have labels
    _label_error: str | None = None
    interpolated: bool | None = False  # None if it is not, but might need to be

    @property
    def labels(self) -> Labels | None:
        """One for each row."""
        if self._label_error:
            raise InputError(self._label_error)
        if not self._labelled:
            return None
        parts = [(part.times.copy(), part.anomalous.copy()) for part in self._labelled.parts(*self._bounds)]
        times, anomalous = map(np.concatenate, zip(*parts, strict=True))
        order = times.argsort(kind="stable")
        return Labels(times[order], anomalous[order])

    def between(self, start: int | None, end: int | None) -> "History":
        """The rows from `start` up to, but without, `end`."""
        first, last = self.span
        span = _span(self._spool, max(first, start or NEVER), min(last + 1, FOREVER if end is None else end))
        if span is None:
            raise InputError(
                f"No reading is in the chosen span: the history runs from {format_time(first)} to {format_time(last)}."
            )
        return replace(self, span=span)

    def as_trained(self, sensors: Collection[str], interpolated: bool) -> "History":
        """What this history leaves open, as it was in a training history with these `sensors`."""
        history, full = self, tuple(self._folder + name for name in self.sensors)
        if self._folder and any(name in sensors for name in full):  # that history had several folders
            history = replace(self, sensors=full, _folder="")
        return history.with_lines() if interpolated and self.interpolated is None else history

    def with_lines(self) -> "History":
        """Takes the readings for the corners of compressed curves, and adds those between them."""
        spool, numbers, count = Spool(), np.array(self._numbers, np.int32), 0
        for part in self._spool.parts(*self._bounds):
            spool.add(Block(*map(np.array, part)))
        for chunk in fill_lines(self.readings, len(numbers), self.sample()):
            spool.add(_block(numbers[chunk["sensor"]], chunk))
            count += len(chunk)
        note = f"Drew {counted(count, 'reading')} on lines between the corners of compressed curves; see --hold"
        return replace(self, notes=(*self.notes, note), _spool=spool, interpolated=True)

    def readings(self, slots: Mapping[str, int] | None = None) -> Iterator[Readings]:
        """Chunks in time order. `sensor` indexes `sensors`, or is from `slots`, which leaves the other sensors out."""
        slot = np.full(max(self._numbers) + 2, -1, np.int32)  # the last stands for all higher numbers
        slot[self._numbers] = range(len(self.sensors)) if slots is None else [slots.get(n, -1) for n in self.sensors]
        for window in self._spool.windows(*self._bounds):
            if len((cells := _merge(window, slot))[0]):
                yield make_readings(*cells)

    def sample(self) -> list[Series]:
        """The first readings of some of the sensors."""
        return sample_series(self.readings(some_slots(self.sensors)))

    def row_times(self) -> Iterator[NDArray[np.int64]]:
        """The distinct ones, in pieces and in order."""
        for window in self._spool.windows(*self._bounds):
            yield np.unique(np.concatenate([np.empty(0, np.int64), *(part.times.copy() for part in window)]))

    @property
    def _bounds(self) -> tuple[int, int]:
        return self.span[0], self.span[1] + 1


def read_history(path: Path, settings: HistorySettings | None = None) -> History:
    """From a file, a folder or a pattern."""
    settings, census = settings or HistorySettings(), Census()
    return _read(open_sheets(path, settings.encoding, census.remark), settings, census)


def from_frame(frame: pl.DataFrame, settings: HistorySettings | None = None) -> History:
    return _read([frame_sheet("", frame)], settings or HistorySettings(), Census())


def from_readings(
    sensors: Sequence[str], chunks: Iterable[Readings], format: str, notes: Iterable[str] = ()
) -> History:
    """From readings in any order, such as a topic's, of which there is at least one. `sensor` indexes `sensors`."""
    spool = Spool()
    for chunk in chunks:
        spool.add(_block(chunk["sensor"], chunk))
    span = _span(spool, NEVER, FOREVER)
    assert span
    numbers = sorted(range(len(sensors)), key=sensors.__getitem__)
    return History(tuple(sorted(sensors)), {}, span, tuple(notes), format, spool, numbers)


def _read(sheets: list[Sheet], settings: HistorySettings, census: Census) -> History:
    layouts = []
    for sheet in sheets:
        with blaming(sheet.name):
            layouts += [(table, find_layout(table, settings)) for table in split_pairs(sheet, settings)]
    clock = Clock(settings, lambda: (layout.stamps(cells) for sheet, layout in layouts for cells in sheet.batches()))
    spool, label_error = Spool(), None
    for sheet, layout in layouts:
        with blaming(sheet.name):
            rows = SheetRows(sheet, layout, clock, census)
            for block in rows.blocks():
                spool.add(block)
        label_error = label_error or rows.label_error

    numbers = {name: number for name, number in census.numbers.items() if number in census.valued}
    with blaming(sheets[0].name):
        if not numbers or not (span := _span(spool, NEVER, FOREVER)):
            example = "".join(f", only text such as {text[:40]!r}" for text in list(census.fault_texts.values())[:1])
            raise InputError(f"no row has a time and a good number{example}: export plain values, without units.")
        _account_for_times(spool, clock, census)
    if len(layouts) > 1:
        census.remark(f"Merged {len(layouts):,} tables by time and sensor name")
    folder = "" if settings.full_names or any(layout.names for _, layout in layouts) else _folder(numbers)
    if folder:
        census.remark(f"Names are without their common {folder}, which --full-names keeps")
        numbers = {name.removeprefix(folder): number for name, number in numbers.items()}
    sensors = tuple(sorted(numbers))
    locations = {name: place for name, place in census.locations.items() if name in numbers}
    labelled = spool if any(layout.label is not None for _, layout in layouts) else None
    forms = {f"{'long' if layout.is_long else 'wide'} {sheet.format}" for sheet, layout in layouts}
    notes, order = tuple(census.notes()), [numbers[name] for name in sensors]
    history = History(
        sensors, locations, span, notes, ", ".join(sorted(forms)), spool, order, folder, labelled, label_error
    )
    corners = is_corners(history.sample()) if settings.interpolate is None else settings.interpolate
    return history.with_lines() if corners else replace(history, interpolated=corners)


def _block(sensors: NDArray[np.int32], readings: Readings) -> Block:
    values = np.where(np.isnan(readings["value"]), MISSING, readings["value"])
    return Block(readings["time"].copy(), sensors[:, None].copy(), values[:, None], np.zeros(len(values), np.bool_))


def _span(spool: Spool, start: int, end: int) -> tuple[int, int] | None:
    ends = [int(time) for part in spool.parts(start, end) for time in part.times[[0, -1]]]
    return (min(ends), max(ends)) if ends else None


def _folder(names: Mapping[str, int]) -> str:
    """The path before each name's last slash, if it is the same for all."""
    folders = {re.sub(r"[^/\\]+$", "", name) for name in names}
    return folders.pop() if len(folders) == 1 < len(names) else ""


def _merge(window: Iterator[Block], slot: NDArray[np.int32]) -> Cells:
    pieces: list[Cells] = [(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0))]
    for part in window:
        sensors = slot.take(part.sensors, mode="clip")
        kept = ~np.isnan(part.values) & (sensors >= 0)
        pieces.append((np.broadcast_to(sensors, kept.shape)[kept], part.times.repeat(kept.sum(1)), part.values[kept]))
    sensor, time, value = map(np.concatenate, zip(*pieces, strict=True))
    if (time[1:] >= time[:-1]).all():
        return sensor, time, value
    order = time.argsort(kind="stable")
    return sensor[order], time[order], value[order]


def _account_for_times(spool: Spool, clock: Clock, census: Census) -> None:
    if clock.day_first is not None:
        census.remark(f"Dates have the {'day' if clock.day_first else 'month'} first")
    zone = clock.settings.timezone
    if clock.read_local_times:
        census.remark(f"Times are in {zone}" if zone else "Times name no zone and are taken as UTC; see --timezone")
    count, first = _count_conflicts(spool, len(census.numbers))
    if not count:
        return
    moment = datetime.fromtimestamp(first / 1000, UTC)
    clocks_may_go_back = moment.weekday() == 6 and moment.month in (4, 10, 11) and 1 <= moment.hour <= 3
    if clock.read_local_times and not zone and clocks_may_go_back:
        raise InputError(
            f"{moment:%Y-%m-%d %H:%M:%S} comes twice with other values, as when the clocks go back: "
            "give the plant's --timezone, such as Europe/Berlin, or UTC if they did not."
        )
    census.remark(
        f"Not used, as the first of a sensor's values at one time counts: {counted(count, 'reading')}, "
        f"first at {format_time(first)}"
    )


def _count_conflicts(spool: Spool, sensors: int) -> tuple[int, int]:
    """How many readings give a sensor another value at the same time, and the first such time."""
    count, first = 0, FOREVER
    if spool.has_repeated_times:
        for window in spool.windows(NEVER, FOREVER):
            sensor, time, value = _merge(window, np.arange(sensors, dtype=np.int32))
            keys = np.cumsum(np.diff(time, prepend=NEVER) > 0) * sensors + sensor
            order = keys.argsort(kind="stable")
            same = np.flatnonzero(np.diff(keys[order]) == 0)
            conflicts = order[same[value[order[same]] != value[order[same + 1]]]]
            count, first = count + len(conflicts), int(time[conflicts].min(initial=first))
    return count, first
