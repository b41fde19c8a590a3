"""Readings to ticks: the one rule for files and streams.

A tick's value for a sensor is its latest reading at or before the tick, and of two with one time the first counts.
A value holds until its sensor has been quiet for longer than the sensor's hold. Gateways resend a value under its old
time: such a repeat in a later tick is the sensor's newest word, and no silence. A partition that has been quiet for
longer than its own hold has a gap, with no ticks.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from plantwatch.ingest.grid import Grid, Ticks
from plantwatch.ingest.readings import Readings, order_by, tick_of
from plantwatch.ingest.times import NEVER

Integers = NDArray[np.int64]


class WideTable:
    """The held values of a grid's sensors, and the ticks that further readings make of them."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.last_tick = np.full(len(grid.partitions), NEVER)
        self.held_time = np.full(grid.sensor_hold.shape, NEVER)
        self.heard = np.full(grid.sensor_hold.shape, NEVER)
        self.held_value = np.full(grid.sensor_hold.shape, np.nan)

    def extend(self, readings: Readings, effective: Integers | None = None) -> Iterator[Ticks]:
        """Each partition's ticks up to the last for which `readings` has something, which must be all it gets.

        `effective` is the tick from which each reading counts. For a late reading that is after its own.
        """
        grid = self.grid
        own = tick_of(readings["time"], grid.period)
        effective = own if effective is None else effective
        partition = readings["sensor"] // grid.width
        order = order_by(partition, effective)
        on_time = order[(effective == own)[order]]
        is_copy = readings["sensor"][on_time] % grid.width < len(grid.shared)
        rows, times, reported = _list_ticks(
            partition[on_time], own[on_time], is_copy, self.last_tick, grid.partition_hold, grid.period
        )
        if grid.average:
            readings = _with_means(readings, on_time, own)
        values = _hold_values(
            readings.take(order),
            effective[order],
            (effective > own)[order],
            rows,
            times,
            self.held_time,
            self.heard,
            self.held_value,
            grid.sensor_hold,
        )
        return _rectangles(rows, times, values, reported, grid.period)

    def snapshot(self) -> dict[str, NDArray[np.generic]]:
        return {name: getattr(self, name) for name in ("last_tick", "held_time", "heard", "held_value")}

    def restore(self, arrays: dict[str, NDArray[np.generic]]) -> None:
        for name, array in self.snapshot().items():
            array[:] = arrays[name]


@njit(cache=True)
def _list_ticks(
    partitions: NDArray[np.int32],
    ticks: Integers,
    is_copy: NDArray[np.bool_],  # of a shared sensor, which says nothing of this partition's own
    last_tick: Integers,
    hold: Integers,
    period: int,
) -> tuple[Integers, Integers, NDArray[np.bool_]]:
    """The partition and time of each tick with a reading, and of the quiet ticks before it that are still held."""
    rows, times, reported = [], [], []
    for index, partition in enumerate(partitions):
        last, tick = last_tick[partition], ticks[index]
        if tick > last:
            held_until = last if last == NEVER else min(tick - 1, last + hold[partition])
            for time in range(last + period, held_until + 1, period):
                rows.append(np.int64(partition))
                times.append(time)
                reported.append(False)
            rows.append(np.int64(partition))
            times.append(tick)
            reported.append(False)
            last_tick[partition] = tick
        if tick >= last and len(rows) and rows[-1] == partition and not is_copy[index]:
            reported[-1] = True
    return np.array(rows), np.array(times), np.array(reported)


def _with_means(readings: Readings, chosen: NDArray[np.intp], ticks: Integers) -> Readings:
    """Each chosen reading gets the mean of its sensor's values in its tick. A repeat counts once."""
    rows = chosen[np.lexsort((readings["time"][chosen], readings["sensor"][chosen]))]
    sensor, time, value = (readings[field][rows] for field in ("sensor", "time", "value"))
    is_other_sensor = np.diff(sensor, prepend=-1) != 0
    groups = np.cumsum(is_other_sensor | (np.diff(ticks[rows], prepend=NEVER) != 0)) - 1
    counted = (is_other_sensor | (np.diff(time, prepend=NEVER) != 0)) & ~np.isnan(value)
    counts = np.bincount(groups, counted)
    averaged = readings.copy()
    averaged["value"][rows] = (np.bincount(groups, np.where(counted, value, 0)) / np.where(counts, counts, np.nan))[
        groups
    ]
    return averaged


@njit(cache=True)
def _hold_values(
    readings: Readings,
    effective: Integers,
    late: NDArray[np.bool_],
    rows: Integers,
    times: Integers,
    held_time: Integers,
    heard: Integers,
    held_value: NDArray[np.float64],
    hold: Integers,
) -> NDArray[np.float64]:
    """Merges readings and ticks, both sorted by partition and time, into [tick, sensor] values."""
    width = hold.shape[1]
    values = np.empty((len(rows), width))
    taken = 0
    for row in range(len(rows) + 1):  # the extra round takes the late readings that follow the last tick
        while taken < len(readings):
            reading = readings[taken]
            partition, column = divmod(reading["sensor"], width)
            if row < len(rows) and (np.int64(partition), effective[taken]) > (rows[row], times[row]):
                break
            if reading["time"] > held_time[partition, column]:
                held_time[partition, column], held_value[partition, column] = reading["time"], reading["value"]
                heard[partition, column] = reading["time"]
            elif late[taken] and reading["time"] == held_time[partition, column]:
                heard[partition, column], held_value[partition, column] = effective[taken], reading["value"]
            taken += 1
        if row < len(rows):
            for sensor in range(width):
                fresh = times[row] - heard[rows[row], sensor] <= hold[rows[row], sensor]
                values[row, sensor] = held_value[rows[row], sensor] if fresh else np.nan
    return values


def _rectangles(
    rows: Integers, times: Integers, values: NDArray[np.float64], reported: NDArray[np.bool_], period: int
) -> Iterator[Ticks]:
    """Cuts ragged runs of ticks into rectangles, taking at each turn as much as every unfinished partition has."""
    run_ends = np.flatnonzero((np.diff(rows, append=-1) != 0) | (np.diff(times, append=0) != period)) + 1
    partitions, first, count = np.unique(rows, return_index=True, return_counts=True)
    end = first + count
    while len(partitions):
        length = (run_ends[run_ends.searchsorted(first, "right")] - first).min()
        taken = first[:, None] + np.arange(length)
        yield Ticks(partitions, times[first], values[taken], reported[taken])
        unfinished = first + length < end
        partitions, first, end = partitions[unfinished], first[unfinished] + length, end[unfinished]
