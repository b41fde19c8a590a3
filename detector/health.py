"""Instruments that have failed: frozen on one value, or silent."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.episodes import Verdict
from plantwatch.ingest.grid import Ticks

QUIET_FACTOR = 3  # times the longest that it has been quiet before
FORGETTING = 0.99  # for each change of value


class Health:
    """Works on the raw values, since only they tell whether two readings are exactly equal."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._limits = arrays["frozen_after"], arrays["silent_after"]
        shape = self._limits[0].shape
        self.state: dict[str, NDArray[Any]] = {
            "last": np.full(shape, np.nan),  # NaN until the sensor is first seen
            "unchanged": np.zeros(shape, np.int64),
            "missing": np.zeros(shape, np.int64),
            "patience": self._limits[0].copy(),  # grows when a sensor takes to resting, as at a coarser resolution
        }

    def step(self, ticks: Ticks) -> tuple[NDArray[np.float64], NDArray[np.bool_], Verdict]:
        """The values with NaN for failed sensors, which those are, and a verdict whose score is their number."""
        values = np.array(ticks.values, np.float64, order="C")
        failed, count, news = _check(ticks.partitions, values, *self._limits, *self.state.values())
        return values, failed, Verdict(count, count > 0, news)

    def restart(self, row: int) -> None:
        self.state["last"][row] = np.nan
        self.state["unchanged"][row] = self.state["missing"][row] = 0


@numba.njit(cache=True)
def _check(
    rows: NDArray[np.int64],
    values: NDArray[np.float64],
    frozen_after: NDArray[np.float64],
    silent_after: NDArray[np.int64],
    last: NDArray[np.float64],
    unchanged: NDArray[np.int64],
    missing: NDArray[np.int64],
    patience: NDArray[np.float64],
) -> tuple[NDArray[np.bool_], NDArray[np.float64], NDArray[np.bool_]]:
    _, length, width = values.shape
    failed = np.zeros(values.shape, np.bool_)
    count, news = np.zeros((len(rows), length)), np.zeros((len(rows), length), np.bool_)
    for index, row in enumerate(rows):
        for column in range(width):
            frozen, silent = patience[row, column], silent_after[row, column]
            before, same, absent = last[row, column], unchanged[row, column], missing[row, column]
            for tick in range(length):
                value, was_failed = values[index, tick, column], same >= frozen or absent >= silent
                if value == before:
                    same, absent = same + 1, 0
                elif np.isfinite(value):
                    frozen = max(frozen_after[row, column], FORGETTING * frozen, QUIET_FACTOR * min(same, frozen))
                    before, same, absent = value, 0, 0
                elif not np.isnan(before):
                    absent += 1
                if same >= frozen or absent >= silent:
                    failed[index, tick, column] = True
                    count[index, tick] += 1
                    news[index, tick] |= not was_failed
                if failed[index, tick, column] or np.isinf(value):
                    values[index, tick, column] = np.nan
            last[row, column], unchanged[row, column], missing[row, column] = before, same, absent
            patience[row, column] = frozen
    return failed, count, news
