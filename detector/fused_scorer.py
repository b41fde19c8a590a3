"""The default score. It adds up three views of each tick, which catch different faults:

- the errors, whitened: sensors that stop moving together;
- the errors, each by itself: sensors that all jump at once, which whitening forgives;
- the levels less their daily cycle, whitened: a lasting fault, which a forecast soon learns to follow.
"""

import math

import torch
from torch import Tensor, nn

from plantwatch.detector.scorer import Observed, Scorer, Scores
from plantwatch.detector.statistics import covariance, quantiles, smooth, whitener

ERROR_FLOOR, LEVEL_FLOOR = 0.01, 0.03  # the least spread, in ranges
ERROR_SHRINK, LEVEL_SHRINK = 0.15, 0.1  # towards no correlation
KNEE = 6.0  # standard deviations, beyond which one sensor's pull grows only slowly
FAST, SLOW = 3, 12  # ticks of smoothing
HARMONICS = 6  # of the daily cycle
LEAST_DAYS = 3  # to learn it from
FOLDS = 5


class FusedScorer(Scorer):
    def __init__(self, partitions: int, sensors: int) -> None:
        super().__init__(partitions, sensors, memory=3)  # the evidence, and the fast and the slow total
        self.usual = nn.Buffer(torch.zeros(partitions, 2, sensors))  # each sensor's evidence and surprise
        self.cycle = nn.Buffer(torch.zeros(partitions, 2 * HARMONICS, sensors))
        self.whiten_errors = nn.Buffer(torch.zeros(partitions, sensors, sensors))
        self.scale_errors = nn.Buffer(torch.zeros(partitions, 1, sensors))
        self.whiten_levels = nn.Buffer(torch.zeros(partitions, sensors, sensors))

    def fit(self, history: Observed) -> None:
        cycle, levels = _fit_cycle(history.levels, history.days)
        self.cycle.copy_(cycle)
        self.whiten_errors.copy_(_fit_view(history.errors, ERROR_FLOOR, ERROR_SHRINK))
        self.scale_errors.copy_(_fit_view(history.errors, ERROR_FLOOR, 1).diagonal(0, 1, 2)[:, None])
        self.whiten_levels.copy_(_fit_view(levels.where(~history.errors.isnan(), torch.nan), LEVEL_FLOOR, LEVEL_SHRINK))
        means = [view.where(~history.errors.isnan(), torch.nan).nanmean(1) for view in self._surprise(history)]
        self.usual.copy_(torch.stack(means, 1).nan_to_num())
        self.start[:, :1], self.start[:, 1:] = self.usual[:, :1], self.usual[:, 1:].sum(-1, keepdim=True)

    def forward(self, seen: Observed, memory: Tensor) -> Scores:
        missing, (evidence, surprise) = seen.errors.isnan(), self._surprise(seen)
        evidence = smooth(torch.where(missing, self.usual[:, :1], evidence), memory[:, :1], FAST)
        total = torch.where(missing, self.usual[:, 1:], surprise).sum(-1, keepdim=True)
        fast, slow = smooth(total, memory[:, 1:2, :1], FAST), smooth(total, memory[:, 2:, :1], SLOW)
        latest = torch.stack(torch.broadcast_tensors(evidence[:, -1], fast[:, -1], slow[:, -1]), 1)
        # The geometric mean rises with evidence that lasts. The fast total falls as soon as a fault has ended.
        score = (fast * slow).sqrt_()
        return Scores(score[..., 0], score.minimum(fast)[..., 0], evidence, latest)

    def _surprise(self, seen: Observed) -> tuple[Tensor, Tensor]:
        """For each sensor: the whitened views, which spare those forecast from a broken one, and all three."""
        errors = seen.errors.nan_to_num()
        levels = torch.baddbmm(seen.levels, _clock(seen.days), self.cycle, alpha=-1)
        views = errors @ self.whiten_errors, levels @ self.whiten_levels, errors * self.scale_errors
        together, lasting, alone = (view.square_().add_(1).log_() for view in views)  # quicker than log1p
        return together.add_(lasting), alone.add_(together)


def _fit_view(x: Tensor, floor: float, shrink: float) -> Tensor:
    """A whitening matrix, in knees, that neither a few faults in the history nor routine jumps distort."""
    known = x.nan_to_num()
    matrix = whitener(covariance(x, floor, shrink))
    for _ in range(2):
        length = (known @ matrix).norm(dim=-1, keepdim=True)
        weights = (quantiles(length, 0.9)[0] / length).nan_to_num(1).clamp(max=1)
        matrix = whitener(covariance(x * weights, floor, shrink))
    # A pump that starts every day is far out by its variance, and no news. A normal 99.5th percentile is 2.8.
    tails = torch.cat([quantiles(fold, 0.995)[0] for fold in (known @ matrix).abs().tensor_split(FOLDS, 1)], 1)
    return matrix / (tails.median(1, keepdim=True).values / 2.8).clamp(min=1) / KNEE


def _clock(days: Tensor) -> Tensor:
    angles = (days.frac() * math.tau).float()[..., None] * torch.arange(1, HARMONICS + 1, device=days.device)
    return torch.cat([angles.sin(), angles.cos()], -1)


def _fit_cycle(levels: Tensor, days: Tensor) -> tuple[Tensor, Tensor]:
    """The daily cycle, trusted as far as it holds in folds that its fit did not see, and those folds without it."""
    clocks = _clock(days).tensor_split(FOLDS, 1)
    grams = torch.stack([clock.mT @ clock for clock in clocks])
    moments = torch.stack([clock.mT @ fold for clock, fold in zip(clocks, levels.tensor_split(FOLDS, 1), strict=True)])
    # The penalty keeps the cycle flat over hours that the history does not cover.
    gram = grams.sum(0) + 1e-3 * levels.shape[1] * torch.eye(2 * HARMONICS, device=levels.device)
    others = torch.linalg.solve(gram - grams, moments.sum(0) - moments)
    unseen = torch.cat([clock @ cycle for clock, cycle in zip(clocks, others, strict=True)], 1)
    weighted = unseen / (levels.var(1, keepdim=True) + ERROR_FLOOR**2)
    trust = ((weighted * levels).sum((1, 2)) / (weighted * unseen).sum((1, 2))).nan_to_num().clamp(0, 1)
    trust = (trust * (days[:, -1] - days[:, 0] >= LEAST_DAYS))[:, None, None]
    return trust * torch.linalg.solve(gram, moments.sum(0)), levels - trust * unseen
