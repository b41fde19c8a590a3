"""Each paper's own score, for comparison with the default."""

import torch
from torch import Tensor, nn

from plantwatch.detector.scorer import Observed, Scorer, Scores
from plantwatch.detector.statistics import quantiles, smooth

IQR_FLOOR = 0.01
SMOOTHING = 5  # ticks
SLIDING_WINDOW = 100  # ticks
LEAST_IN_WINDOW = 10
EXPLAINED = 0.9  # of the variance, by the principal components that are kept


class _RobustScorer(Scorer):
    def __init__(self, partitions: int, sensors: int, memory: int) -> None:
        super().__init__(partitions, sensors, memory)
        self.quartiles = nn.Buffer(torch.zeros(partitions, 3, sensors))  # of the absolute errors in the history

    def fit(self, history: Observed) -> None:
        self.quartiles.copy_(torch.cat(quantiles(history.errors.abs(), 0.25, 0.5, 0.75), 1).nan_to_num())


class EgadScorer(_RobustScorer):
    """The largest robustly scaled error, exponentially smoothed (section 3.2.3)."""

    def __init__(self, partitions: int, sensors: int) -> None:
        super().__init__(partitions, sensors, memory=1)

    def forward(self, seen: Observed, memory: Tensor) -> Scores:
        scaled = _scale(seen.errors.abs(), *self.quartiles.split(1, 1)).nan_to_num().clamp_(min=0)
        score = smooth(scaled.amax(-1, keepdim=True), memory[..., :1], SMOOTHING)
        return Scores(score[..., 0], score[..., 0], scaled, score[:, -1:].expand_as(memory))


class MladScorer(_RobustScorer):
    """What the main principal components leave of the robustly scaled errors (equations 8 to 13)."""

    def __init__(self, partitions: int, sensors: int) -> None:
        super().__init__(partitions, sensors, memory=SLIDING_WINDOW)
        self.start.fill_(torch.nan)
        self.mean = nn.Buffer(torch.zeros(partitions, 1, sensors))
        self.components = nn.Buffer(torch.zeros(partitions, sensors, sensors))  # U_K, with zeros for the others

    def fit(self, history: Observed) -> None:
        super().fit(history)
        memory: Tensor = self.start
        parts = []
        for errors in history.errors.split(SLIDING_WINDOW, 1):
            part, memory = self.normalise(errors, memory)
            parts.append(part)
        scaled = torch.cat(parts, 1)
        self.mean.copy_(scaled.nanmean(1, keepdim=True).nan_to_num())
        centred = (scaled - self.mean).nan_to_num().double()
        variances, axes = torch.linalg.eigh(centred.mT @ centred)  # in ascending order
        dropped = variances.cumsum(-1) <= (1 - EXPLAINED) * variances.sum(-1, keepdim=True)
        # One direction that varies is always dropped, or nothing would be left to score.
        dropped |= (variances > 1e-9 * variances[:, -1:]).cumsum(-1) <= 1
        self.components.copy_((axes * ~dropped[:, None]).float())

    def forward(self, seen: Observed, memory: Tensor) -> Scores:
        scaled, memory = self.normalise(seen.errors, memory)
        centred = (scaled - self.mean).nan_to_num()
        left = (centred @ self.components @ self.components.mT - centred).abs()  # (10) to (12)
        score = left.sum(-1)  # (13)
        return Scores(score, score, left, memory)

    def normalise(self, errors: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """(8), (9): by the window before each tick, or by the history while that is nearly empty."""
        recent = torch.cat([memory, errors.abs()], 1)
        windows = recent[:, :-1].unfold(1, SLIDING_WINDOW, 1).movedim(-1, 1)
        filled = (~windows.isnan()).sum(1) >= LEAST_IN_WINDOW
        sliding = torch.cat(quantiles(windows, 0.25, 0.5, 0.75), 1).where(filled[:, None], self.quartiles[:, :, None])
        return _scale(errors.abs(), *sliding.unbind(1)), recent[:, -SLIDING_WINDOW:]


def _scale(errors: Tensor, lower: Tensor, median: Tensor, upper: Tensor) -> Tensor:
    return (errors - median) / (upper - lower + IQR_FLOOR)
