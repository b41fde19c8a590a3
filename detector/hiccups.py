"""Outages too short for a gap. Their held values, and the forecasts made from those, say nothing about the plant."""

import numba
import numpy as np
from numpy.typing import NDArray

from plantwatch.ingest.grid import Ticks

APART = 30  # ticks. A feed that pauses more often than this just reports that way, and is judged as it comes


class Hiccups:
    def __init__(self, longest_rest: NDArray[np.float64], lags: int) -> None:
        """No pause is a hiccup unless some sensor never stayed unchanged for that long in training."""
        self._usual, self._lags = longest_rest, lags
        count = len(longest_rest)
        self.state = {"paused": np.zeros(count, np.int64), "since": np.full(count, APART)}

    def step(self, ticks: Ticks) -> NDArray[np.bool_]:
        """[partition, tick]: where the forecast can be trusted."""
        reported = np.ones(ticks.values.shape[:2], np.bool_) if ticks.reported is None else ticks.reported
        return _trust(ticks.partitions, np.ascontiguousarray(reported), self._usual, self._lags, *self.state.values())


@numba.njit(cache=True)
def _trust(
    rows: NDArray[np.int64],
    reported: NDArray[np.bool_],
    usual: NDArray[np.float64],
    lags: int,
    paused: NDArray[np.int64],
    since: NDArray[np.int64],  # the last tick of a hiccup
) -> NDArray[np.bool_]:
    trusted = np.empty_like(reported)
    for index, row in enumerate(rows):
        for tick in range(reported.shape[1]):
            paused[row] = 0 if reported[index, tick] else paused[row] + 1
            is_hiccup = paused[row] > usual[row] and (since[row] == 0 or since[row] >= APART)
            since[row] = 0 if is_hiccup else since[row] + 1
            trusted[index, tick] = since[row] > lags
    return trusted
