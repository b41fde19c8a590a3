"""How each of a shard's partitions is doing, from its scores alone."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.settings import DAY
from plantwatch.flink_jobs.reports import NAMED, Condition, Some, Unscored
from plantwatch.ingest.grid import Grid, Ticks
from plantwatch.ingest.times import NEVER, format_time

DRIFTED = 0.5  # of about the last day, spent above the threshold that training set


class Vitals:
    def __init__(self, grid: Grid, names: Sequence[str], covered_until: int) -> None:
        self._grid, self._names = grid, names
        self._last_scored = np.full(len(names), covered_until)
        self._valued = np.zeros(len(names), np.int64)  # sensors, at the latest tick if it was scored
        self._excess = np.zeros(len(names))

    def note(self, ticks: Ticks, scores: NDArray[np.float64]) -> list[Unscored]:
        """Returns the unscored stretches that have come to an end."""
        rows, scored, period = ticks.partitions, ~np.isnan(scores), self._grid.period
        self._valued[rows] = np.count_nonzero(~np.isnan(ticks.values[:, -1]), axis=1) * scored[:, -1]
        self._excess[rows] -= np.expm1(-scored.sum(1) * period / DAY) * ((scores > 1).mean(1) - self._excess[rows])

        times = np.where(scored, ticks.start[:, None] + period * np.arange(scores.shape[1]), NEVER)
        latest = np.maximum.accumulate(np.column_stack([self._last_scored[rows], times]), axis=1)
        self._last_scored[rows], before = latest[:, -1], latest[:, :-1]
        return [
            Unscored(self._names[rows[at[0]]], format_time(before[at] + period), format_time(times[at] - period))
            for at in _places((times > before + period) & (before != NEVER))
        ]

    def condition(self, last_tick: NDArray[np.int64], quiet: NDArray[np.int64]) -> Condition:
        """`quiet` is the time since each partition's latest reading arrived."""
        silent = (last_tick == NEVER) | (quiet > self._grid.partition_hold)
        return Condition(
            sensors=sum(map(len, self._grid.partitions)),
            scored_sensors=int(self._valued[~silent].sum()),
            scored_until=max(int(last_tick[~silent].min(initial=last_tick.max())), -1),
            warming_up=self._some(~silent & (self._valued == 0)),
            silent=self._some(silent),
            drifted=self._some(self._excess > DRIFTED),
        )

    def snapshot(self) -> dict[str, NDArray[np.generic]]:
        return {"last_scored": self._last_scored, "valued": self._valued, "excess": self._excess}

    def restore(self, arrays: dict[str, NDArray[np.generic]]) -> None:
        for name, array in self.snapshot().items():
            array[:] = arrays[name]

    def _some(self, chosen: NDArray[np.bool_]) -> Some:
        rows = np.flatnonzero(chosen)
        return Some(len(rows), [self._names[row] for row in rows[:NAMED]])


def _places(flags: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    return zip(*(axis.tolist() for axis in flags.nonzero()), strict=True)
