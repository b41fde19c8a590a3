"""When a partition's score is an alarm."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.settings import HOUR, TrainSettings

LEAST_ADAPTATION = 50  # ticks: where they are slow, a few hours are too few to tell drift from a fault
PULL = 2  # margins, the most by which a score draws the baseline up, so that large faults stay open longer
RECOVERY = 3  # times as fast down as up, so that one fault does not hide the next
FADING = 0.95  # of the hold-off, at each tick
NEWS = 2  # an update is published when the score has grown by this factor


class Rule(NamedTuple):
    """The margin is the way from the baseline to the threshold."""

    close_below: float = 0.25  # margins
    calm_ticks: int = 3
    widening: float = 1.0  # of the margin, for each rise of the baseline: a higher score is also a noisier one
    hold_off: float = 1.25  # margins added to the threshold when an alarm closes, as the score is noisier for a while


RULES = {"default": Rule(), "paper": Rule(close_below=1.0, calm_ticks=1, hold_off=0.0)}


class Policy:
    """Opens an alarm above a threshold, and closes it when the score has stayed well under that.

    The baseline follows the score over hours and takes the threshold with it, but only up to a ceiling that was fixed
    in training. A fault above the ceiling stays open for as long as it lasts.
    """

    def __init__(
        self, arrays: Mapping[str, NDArray[Any]], settings: TrainSettings, period: int, rule: Rule | None = None
    ) -> None:
        self._usual, self._ceiling = arrays["usual"] / arrays["threshold"], arrays["ceiling"] / arrays["threshold"]
        self._pace = 1 / max(settings.adaptation_hours * HOUR / period, LEAST_ADAPTATION)
        self._rule = rule or RULES[settings.scorer]
        self.state = {"baseline": self._usual.copy()}
        self.state |= {name: np.zeros_like(self._usual) for name in ("reported", "calm", "wary")}

    def step(self, rows: NDArray[np.int64], score: NDArray[np.float64]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """From `score` [partition, tick], in thresholds: where an alarm is open, and where there is news of it."""
        return _judge(rows, score, self._usual, self._ceiling, self._pace, *self._rule, *self.state.values())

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
    widening: float,
    hold_off: float,
    baseline: NDArray[np.float64],
    reported: NDArray[np.float64],  # the score last published, or 0 with no alarm open
    calm: NDArray[np.float64],
    wary: NDArray[np.float64],  # what is left of the hold-off
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    active, news = np.zeros(score.shape, np.bool_), np.zeros(score.shape, np.bool_)
    for index, row in enumerate(rows):
        for tick, now in enumerate(score[index]):
            base = max(baseline[row], usual[row])
            margin = 1 - usual[row] + widening * (base - usual[row])
            calm[row] = 0 if now >= base + close_below * margin else calm[row] + 1
            if now > max(base + (1 + wary[row]) * margin, NEWS * reported[row]):
                reported[row], news[index, tick] = now, True
            elif reported[row] and calm[row] >= calm_ticks:
                reported[row], wary[row] = 0, hold_off
            wary[row] = FADING * wary[row] if wary[row] > 1e-3 else 0
            active[index, tick] = reported[row] > 0
            if not np.isnan(now):
                gap = now - baseline[row]
                baseline[row] = min(baseline[row] + pace * min(gap, RECOVERY * gap, PULL * margin), ceiling[row])
    return active, news
