"""When a partition's score is an alarm."""

import numba
import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.episodes import Verdict

CALM_TICKS = 3
CLOSE_BELOW = 0.7


class Policy:
    def __init__(self, threshold: NDArray[np.float64]) -> None:
        self._threshold = threshold
        self.state = {"reported": np.zeros(len(threshold)), "calm": np.zeros(len(threshold))}

    def step(self, rows: NDArray[np.int64], raw: NDArray[np.float64]) -> Verdict:
        score = raw / self._threshold[rows, None]
        return Verdict(score, *_judge(rows, score, self.state["reported"], self.state["calm"]))

    def reset(self, row: int) -> None:
        self.state["reported"][row] = 0


@numba.njit(cache=True)
def _judge(
    rows: NDArray[np.int64], score: NDArray[np.float64], reported: NDArray[np.float64], calm: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    active, news = np.zeros(score.shape, np.bool_), np.zeros(score.shape, np.bool_)
    for index, row in enumerate(rows):
        for tick, now in enumerate(score[index]):
            calm[row] = 0 if now >= CLOSE_BELOW else calm[row] + 1
            if now > max(1, 2 * reported[row]):
                reported[row], news[index, tick] = now, True
            elif calm[row] >= CALM_TICKS:
                reported[row] = 0
            active[index, tick] = reported[row] > 0
    return active, news
