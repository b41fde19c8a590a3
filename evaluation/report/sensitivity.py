"""The process alarms that a bundle would raise at other sensitivities, from one pass over its scores."""

import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.policy import Policy
from plantwatch.training.calibration import recalibrate

RATES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)  # false alarms a day


class Trial:
    """The policy of the bundle at one setting. Only thresholds differ, so nothing is forecast again."""

    def __init__(self, bundle: Bundle, rate: float | None) -> None:
        changed = recalibrate(bundle, rate)
        self.rate, self.alarms, self.active = rate, 0, 0  # `active` counts each partition's ticks
        self.factor = changed.arrays["threshold"] / bundle.arrays["threshold"]
        self._policy = Policy(changed.arrays, changed.manifest.settings, changed.grid.period)
        self._open = np.zeros(len(self.factor), np.bool_)

    def add(self, rows: NDArray[np.int64], resumed: NDArray[np.bool_], scores: NDArray[np.float64]) -> None:
        for row in rows[resumed].tolist():
            self._policy.restart(row)
            self._open[row] = False
        active, _ = self._policy.step(rows, scores / self.factor[rows, None])
        self.alarms += int((np.diff(active, prepend=self._open[rows, None]) & active).sum())
        self.active += int(active.sum())
        self._open[rows] = active[:, -1]


class Sensitivity:
    def __init__(self, bundle: Bundle) -> None:
        settings = bundle.manifest.settings
        self.own = Trial(bundle, settings.false_alarms_per_day)
        others = [Trial(bundle, rate) for rate in RATES] if settings.scorer == "default" else []
        trials = [self.own, *(trial for trial in others if not np.allclose(trial.factor, 1))]
        self.trials = sorted(trials, key=lambda trial: -trial.factor.mean())

    def add(self, rows: NDArray[np.int64], resumed: NDArray[np.bool_], scores: NDArray[np.float64]) -> None:
        """`scores` is [partition, tick], and a partition has `resumed` if a gap comes before them."""
        for trial in self.trials:
            trial.add(rows, resumed, scores)
