"""When a partition's score is an alarm."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.episodes import Verdict
from plantwatch.detector.settings import HOUR, TrainSettings

LEAST_ADAPTATION = 100  # ticks: where they are slow, a few hours are too few to tell drift from a fault
CLOSE_BELOW = 0.3  # of the way from the baseline to the threshold
CALM_TICKS = 3
WIDENING = 1.25  # of the margin, for each rise of the baseline: a higher score is also a noisier one
NEWS = 2  # an update is published when the score has grown by this factor


class Policy:
    """Opens an alarm above a threshold, and closes it when the score has stayed well under that.

    The baseline follows the score over hours and takes the threshold with it, but only up to a ceiling that was fixed
    in training. A fault above the ceiling stays open for as long as it lasts.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]], settings: TrainSettings, period: int) -> None:
        self._threshold = arrays["threshold"]
        self._usual, self._ceiling = arrays["usual"] / self._threshold, arrays["ceiling"] / self._threshold
        self._pace = 1 / max(settings.adaptation_hours * HOUR / period, LEAST_ADAPTATION)
        self._closing = (1.0, 1) if settings.scorer == "paper" else (CLOSE_BELOW, CALM_TICKS)
        count = len(self._threshold)
        self.state = {"baseline": self._usual.copy(), "reported": np.zeros(count), "calm": np.zeros(count)}

    def step(self, rows: NDArray[np.int64], raw: NDArray[np.float64]) -> Verdict:
        score = raw / self._threshold[rows, None]
        rule = (self._usual, self._ceiling, self._pace, *self._closing)
        return Verdict(score, *_judge(rows, score, *rule, *self.state.values()))

    def restart(self, row: int) -> None:
        """The baseline outlasts a gap, as drift does."""
        self.state["reported"][row] = 0


@numba.njit(cache=True)
def _judge(
    rows: NDArray[np.int64],
    score: NDArray[np.float64],
    usual: NDArray[np.float64],
    ceiling: NDArray[np.float64],
    pace: float,
    close_below: float,
    calm_ticks: int,
    baseline: NDArray[np.float64],
    reported: NDArray[np.float64],  # the score last published, or 0 with no alarm open
    calm: NDArray[np.float64],
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    active, news = np.zeros(score.shape, np.bool_), np.zeros(score.shape, np.bool_)
    for index, row in enumerate(rows):
        for tick, now in enumerate(score[index]):
            base = max(baseline[row], usual[row])
            margin = 1 - usual[row] + WIDENING * (base - usual[row])
            calm[row] = 0 if now >= base + close_below * margin else calm[row] + 1
            if now > max(base + margin, NEWS * reported[row]):
                reported[row], news[index, tick] = now, True
            elif calm[row] >= calm_ticks:
                reported[row] = 0
            active[index, tick] = reported[row] > 0
            if not np.isnan(now):
                baseline[row] = min(baseline[row] + pace * (now - baseline[row]), ceiling[row])
    return active, news
