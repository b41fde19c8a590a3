"""Instruments that have failed: frozen on one value, absurd, or silent."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.episodes import Verdict
from plantwatch.ingest.grid import Ticks

QUIET_FACTOR = 3  # times the longest that it has been quiet before
LEAST_FROZEN = 12  # ticks
FORGETTING = 0.99  # for each change of value
SENTINELS = (999, 9999, 99999, 999999, 32767, 32768, 65535)  # what historians and gateways write for "no value"
FAR = 100  # times the largest value in the history
DISTRUST = 10  # ticks after an absurd value, so that a flickering sensor is one alarm


class Health:
    """Works on the raw values, since only they tell whether two readings are exactly equal."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._limits = tuple(arrays[name] for name in ("lowest", "highest", "longest_rest", "silent_after"))
        shape = self._limits[0].shape
        self.state: dict[str, NDArray[Any]] = {
            "last": np.full(shape, np.nan),  # NaN until the sensor is first seen
            "unchanged": np.zeros(shape, np.int64),
            "missing": np.zeros(shape, np.int64),
            "distrust": np.zeros(shape, np.int64),
            "rest": arrays["longest_rest"].copy(),  # grows when a sensor takes to resting, as at a coarser resolution
        }

    def step(self, ticks: Ticks) -> tuple[NDArray[np.float64], NDArray[np.bool_], Verdict]:
        """The values with NaN for doubtful sensors, which have failed, and a verdict whose score is their number."""
        values = np.array(ticks.values, np.float64, order="C")
        failed, count, news = _check(ticks.partitions, values, *self._limits, *self.state.values())
        return values, failed, Verdict(count, count > 0, news)

    def restart(self, row: int) -> None:
        self.state["last"][row] = np.nan
        self.state["unchanged"][row] = self.state["missing"][row] = self.state["distrust"][row] = 0


@numba.njit(cache=True)
def _check(
    rows: NDArray[np.int64],
    values: NDArray[np.float64],
    lowest: NDArray[np.float64],
    highest: NDArray[np.float64],
    longest_rest: NDArray[np.float64],
    silent_after: NDArray[np.int64],
    last: NDArray[np.float64],
    unchanged: NDArray[np.int64],
    missing: NDArray[np.int64],
    distrust: NDArray[np.int64],
    rests: NDArray[np.float64],
) -> tuple[NDArray[np.bool_], NDArray[np.float64], NDArray[np.bool_]]:
    _, length, width = values.shape
    failed = np.zeros(values.shape, np.bool_)
    count, news = np.zeros((len(rows), length)), np.zeros((len(rows), length), np.bool_)
    for index, row in enumerate(rows):
        for column in range(width):
            at = row, column
            low, high, least_rest, silent = lowest[at], highest[at], longest_rest[at], silent_after[at]
            before, same, absent, wary, rest = last[at], unchanged[at], missing[at], distrust[at], rests[at]
            has_failed = wary > 0 or absent >= silent or same >= _frozen_after(rest)
            for tick in range(length):
                value, had_failed, wary = values[index, tick, column], has_failed, max(wary - 1, 0)
                if np.isnan(value):
                    absent += not np.isnan(before)
                elif not low <= value <= high and _is_absurd(value, low, high):
                    before, same, absent, wary = value, 0, 0, DISTRUST
                elif value == before:
                    same, absent = same + 1, 0
                else:
                    rest = max(least_rest, FORGETTING * rest, min(same, _frozen_after(rest)))
                    before, same, absent = value, 0, 0
                has_failed = wary > 0 or absent >= silent or same >= _frozen_after(rest)
                if has_failed:
                    failed[index, tick, column] = True
                    count[index, tick] += 1
                    news[index, tick] |= not had_failed
                # A sensor is masked long before it is called frozen, or it would raise a process alarm first.
                if has_failed or same > rest + 1:
                    values[index, tick, column] = np.nan
            last[at], unchanged[at], missing[at], distrust[at], rests[at] = before, same, absent, wary, rest
    return failed, count, news


@numba.njit(cache=True)
def _frozen_after(rest: float) -> float:
    return max(QUIET_FACTOR * (rest + 1), LEAST_FROZEN)


@numba.njit(cache=True)
def _is_absurd(value: float, low: float, high: float) -> bool:
    if abs(value) > FAR * max(abs(low), abs(high), 1):
        return True
    return max(low - value, value - high) > high - low and abs(np.trunc(value)) in SENTINELS
