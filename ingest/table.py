"""A whole history as ticks, and what it teaches about time: the period, and how long values hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.grid import Grid, Ticks
from plantwatch.ingest.history import History
from plantwatch.ingest.readings import READING, tick_of
from plantwatch.ingest.ticks import WideTable

_ROUND_PERIODS = np.outer([1, 1_000, 60_000], [1, 2, 3, 5, 10, 15, 20, 30, 60, 100, 120, 200, 250, 500, 1440]).ravel()
_HOLD_FACTOR = 3  # "far longer than it ever stayed unchanged"
_LEAST_HOLD = 10  # periods: a hiccup must not cost a new warm-up
_OUTAGE_FACTOR = 10  # a silence this far beyond the 99th percentile was an outage, not a steady value


@dataclass(frozen=True, eq=False)
class Table:
    period: int
    sensors: tuple[str, ...]
    times: NDArray[np.int64]  # [tick]; a gap has no rows
    values: NDArray[np.float64]  # [tick, sensor]; NaN where missing
    sensor_hold: NDArray[np.int64]  # [sensor]

    def grid(self, partitions: Sequence[Sequence[str]]) -> Grid:
        index = {name: column for column, name in enumerate(self.sensors)}
        sensor_hold = np.zeros((len(partitions), max(map(len, partitions))), np.int64)
        partition_hold = np.zeros(len(partitions), np.int64)
        for row, names in enumerate(partitions):
            columns = [index[name] for name in names]
            sensor_hold[row, : len(names)] = self.sensor_hold[columns]
            partition_hold[row] = _learn_hold(self.times, self.values[:, columns], self.times[-1], self.period)
        return Grid(self.period, tuple(map(tuple, partitions)), sensor_hold, partition_hold)


def tabulate(history: History, period: int | None = None) -> Table:
    """All sensors side by side. The period is inferred unless it is given."""
    period = period or infer_period(history)
    times = np.unique(np.concatenate([np.unique(tick_of(times, period)) for times in history.row_times()]))
    reported = np.full((len(history.sensors), len(times)), np.nan)
    for readings in history.readings():
        reported[readings["sensor"], times.searchsorted(readings["time"])] = readings["value"]
    sensor_hold = np.array(
        [_learn_hold(times[~np.isnan(row)], row[~np.isnan(row), None], times[-1], period) for row in reported]
    )
    plant_hold = _learn_hold(times, reported.T, times[-1], period)
    del reported
    runs = list(history_ticks(history, Grid(period, (history.sensors,), sensor_hold[None], np.array([plant_hold]))))
    if not runs:
        raise InputError("The history has no values: every sensor's column is blank.")
    times = np.concatenate([run.start[0] + period * np.arange(run.values.shape[1]) for run in runs])
    return Table(period, history.sensors, times, np.concatenate([run.values[0] for run in runs]), sensor_hold)


def history_ticks(history: History, grid: Grid) -> Iterator[Ticks]:
    """The ticks that the live job makes of the same readings when none of them is late."""
    table = WideTable(grid)
    unfinished = np.empty(0, READING)
    for chunk in history.readings(grid.slots()):
        if len(chunk):
            # The last tick may go on in the next chunk.
            readings = np.concatenate([unfinished, chunk])
            cut = readings["time"].searchsorted(tick_of(chunk["time"][-1], grid.period) - grid.period, "right")
            yield from table.extend(readings[:cut])
            unfinished = readings[cut:]
    yield from table.extend(unfinished)


def infer_period(history: History) -> int:
    """The usual time between two readings of a sensor, rounded where the clocks jitter."""
    readings = np.concatenate(list(islice(history.readings(), 8)))
    readings = readings.take(readings["sensor"].argsort(kind="stable"))
    steps = np.diff(readings["time"])[np.diff(readings["sensor"]) == 0]
    steps = steps[steps > 0]
    if not len(steps):
        raise InputError("No sensor has readings at two different times: give a longer history.")
    lengths, counts = np.unique(steps, return_counts=True)
    commonest = lengths[counts.argmax()]
    if counts.max() > len(steps) / 20 and np.mean(steps % commonest == 0) > 0.5:
        return int(commonest)
    return int(_ROUND_PERIODS[np.abs(np.log(_ROUND_PERIODS / np.median(steps))).argmin()])


def _learn_hold(times: NDArray[np.int64], values: NDArray[np.float64], end: int, period: int) -> int:
    """From the longest that all of `values` [tick, sensor] stayed unchanged. Gateways often report only changes."""
    if not len(times):
        return _LEAST_HOLD * period
    silences = np.diff(times, append=end + period)
    silences[silences > _OUTAGE_FACTOR * np.quantile(silences, 0.99, method="higher")] = period
    changed = ((values[1:] != values[:-1]) & ~np.isnan(values[1:])).any(axis=1)
    unchanged = np.add.reduceat(silences, np.flatnonzero(np.append(True, changed)))
    return int(max(_HOLD_FACTOR * unchanged.max(), _LEAST_HOLD * period))
