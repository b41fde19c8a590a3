"""A whole history as ticks, and what it teaches about time: the period, and how long values hold."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.columns import Values, each_column, stack_rows
from plantwatch.ingest.grid import Grid, Ticks
from plantwatch.ingest.history import History
from plantwatch.ingest.history.rhythm import longest_rest, usual_period
from plantwatch.ingest.readings import READING, Readings, tick_of
from plantwatch.ingest.ticks import WideTable

Integers = NDArray[np.int64]

_PIECE_CELLS = 2**22
_HOLD_FACTOR = 3  # "far longer than it ever stayed unchanged"
_LEAST_HOLD = 10  # periods: a hiccup must not cost a new warm-up
_RUN_CELLS = 500_000  # that are made at once


@dataclass(frozen=True, eq=False)
class Table:
    period: int
    sensors: tuple[str, ...]
    times: Integers  # [tick]; a gap has no rows
    values: Values  # [tick, sensor]; NaN where missing. It may be larger than memory: take some columns at a time
    sensor_hold: Integers  # [sensor]
    readings: Integers  # [sensor]: how many had a value

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.sensors)}

    def gaps(self) -> list[tuple[int, int]]:
        """The ticks before and after each."""
        before = np.flatnonzero(np.diff(self.times) > self.period)
        return list(zip(self.times[before].tolist(), self.times[before + 1].tolist(), strict=True))

    def keep(self, rows: NDArray[np.bool_]) -> "Table":
        if rows.all():
            return self
        pieces = np.array_split(np.flatnonzero(rows), 1 + self.values.size // _PIECE_CELLS)
        values = stack_rows((self.values[piece] for piece in pieces), int(rows.sum()), len(self.sensors))
        return replace(self, times=self.times[rows], values=values)

    def grid(self, partitions: Sequence[Sequence[str]]) -> Grid:
        sensor_hold = np.zeros((len(partitions), max(map(len, partitions))), np.int64)
        partition_hold = np.zeros(len(partitions), np.int64)
        for row, names in enumerate(partitions):
            columns = [self.columns[name] for name in names]
            sensor_hold[row, : len(names)] = self.sensor_hold[columns]
            changed = np.any(_changes(self.values[:, columns]), axis=1)
            partition_hold[row] = _learn_hold(self.times, changed, self.times[-1], self.period)
        return Grid(self.period, tuple(map(tuple, partitions)), sensor_hold, partition_hold)


def tabulate(history: History, period: int | None = None, average: bool = False) -> Table:
    """All sensors side by side. The period is inferred unless it is given."""
    period = period or infer_period(history)
    reported = np.unique(np.concatenate([np.unique(tick_of(times, period)) for times in history.row_times()]))
    grid, counts = _learn_grid(history, reported, period)
    times: list[Integers] = []

    def runs() -> Iterator[Values]:
        for run in history_ticks(history, replace(grid, average=average)):
            times.append(run.start[0] + period * np.arange(run.values.shape[1]))
            yield run.values[0]

    most_ticks = 1 + np.minimum(np.diff(reported) // period, 1 + grid.partition_hold[0] // period).sum()
    values = stack_rows(runs(), int(most_ticks), grid.width)
    if not times:
        raise InputError("The history has no values in the chosen span: check --from and --until.")
    return Table(period, history.sensors, np.concatenate(times), values, grid.sensor_hold[0], counts)


def history_ticks(history: History, grid: Grid) -> Iterator[Ticks]:
    """The ticks that the live job makes of the same readings when none of them is late."""
    table = WideTable(grid)
    for readings in _whole_ticks(history, grid.period, grid.slots()):
        yield from table.extend(grid.spread(readings))


def infer_period(history: History) -> int:
    return usual_period(history.sample())


def _whole_ticks(history: History, period: int, slots: Mapping[str, int]) -> Iterator[Readings]:
    """Pieces that end with a tick, and are bounded both in readings and in the cells that their ticks will have."""
    ticks = max(_RUN_CELLS // len(slots), min(128, 4 * _RUN_CELLS // len(slots)), 1)  # few ticks are slow to score
    waiting = np.empty(0, READING)
    for chunk in history.readings(slots):
        waiting = np.concatenate([waiting.view(np.uint8), chunk.view(np.uint8)]).view(READING)  # as bytes is faster
        while True:
            first, last = tick_of(np.array([waiting["time"][0], waiting["time"][-1]]), period)
            end = first + (ticks - 1) * period
            if last == first or (last <= end and len(waiting) < 4 * _RUN_CELLS):
                break
            piece, waiting = np.split(waiting, [bisect_right(waiting["time"], min(end, last - period))])
            yield piece
    if len(waiting):
        yield waiting


def _learn_grid(history: History, times: Integers, period: int) -> tuple[Grid, Integers]:
    """One partition of all sensors, and their counts of readings. `times` are the ticks with a row of the history."""
    width = len(history.sensors)
    counts = np.zeros(width, np.int64)

    def runs() -> Iterator[Values]:
        done = 0
        for readings in _whole_ticks(history, period, {name: slot for slot, name in enumerate(history.sensors)}):
            rows = times.searchsorted(readings["time"]) - done
            run = np.full((rows[-1] + 1, width), np.nan)
            run[rows, readings["sensor"]] = readings["value"]
            counts[:] += np.bincount(readings["sensor"][~np.isnan(readings["value"])], minlength=width)
            done += len(run)
            yield run

    reported = stack_rows(runs(), len(times), width)
    end, times = int(times[-1]), times[: len(reported)]
    holds, changed = [], np.zeros(len(times), np.bool_)
    for column in each_column(reported):
        known = ~np.isnan(column)
        holds.append(_learn_hold(times[known], _changes(column[known]), end, period))
        changed |= _changes(column)
    plant_hold = _learn_hold(times, changed, end, period)
    return Grid(period, (history.sensors,), np.array([holds]), np.array([plant_hold])), counts


def _changes(values: Values) -> NDArray[np.bool_]:
    changed = np.ones(values.shape, np.bool_)
    changed[1:] = (values[1:] != values[:-1]) & ~np.isnan(values[1:])
    return changed


def _learn_hold(times: Integers, changed: NDArray[np.bool_], end: int, period: int) -> int:
    """From the longest time without a change. Gateways often report only changes."""
    if not len(times):
        return _LEAST_HOLD * period
    silences = np.diff(times, append=end + period)
    silences[silences > longest_rest(silences)] = period
    unchanged = np.add.reduceat(silences, np.flatnonzero(changed))
    return int(max(_HOLD_FACTOR * unchanged.max(), _LEAST_HOLD * period))
