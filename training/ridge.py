"""The linear path, in closed form."""

import torch
from torch import Tensor
from torch.nn import functional as F

from plantwatch.model.forecaster import lagged
from plantwatch.model.stacked import Dense

FOLDS = 5
PENALTIES = (1e-2, 1e-1, 1.0, 10.0, 100.0)
CHUNK = 4096


def fit_ridge(linear: Dense, sequence: Tensor, usable: Tensor, lags: int) -> Tensor:
    """Fit `linear` on the `usable` ticks of `sequence`, which is [partition, sensor, time].

    Returns forecasts as [partition, tick, sensor], each from a fit that did not see that fifth of the history, and
    NaN at the other ticks. Each sensor gets the penalty that forecasts it best in that way.
    """
    partitions, sensors, length = sequence.shape
    rows = lagged(sequence, lags + 1)  # each is the inputs, then the target
    inputs = 1 + lags * sensors
    folds = usable.tensor_split(FOLDS)

    def design(ticks: Tensor) -> Tensor:
        return F.pad(rows[:, ticks - lags].double(), (1, 0), value=1)

    grams = [sum((part := design(ticks)).mT @ part for ticks in fold.split(CHUNK)) for fold in folds]
    stacked = torch.stack(grams)  # type: ignore[arg-type]
    whole = stacked.sum(0, keepdim=True)
    fits = torch.cat([whole - stacked, whole])
    identity = torch.eye(inputs, dtype=torch.float64, device=sequence.device)
    identity[0, 0] = 0  # the intercept is free

    best = torch.zeros_like(fits[..., :inputs, inputs:])
    least = torch.full((partitions, 1, sensors), torch.inf, dtype=torch.float64, device=sequence.device)
    for penalty in PENALTIES:
        factor = torch.linalg.cholesky(fits[..., :inputs, :inputs] + penalty * identity)
        weights = torch.cholesky_solve(fits[..., :inputs, inputs:], factor)
        # The held-out squared error, less a constant, from the Gram matrices alone.
        pull = stacked[..., :inputs, :inputs] @ weights[:-1] - 2 * stacked[..., :inputs, inputs:]
        error = (weights[:-1] * pull).sum((0, 2))[:, None]
        best, least = weights.where(error < least, best), least.minimum(error)

    linear.requires_grad_(False)
    linear.bias.copy_(best[-1, :, :1])
    linear.weight.copy_(best[-1, :, 1:])
    forecasts = sequence.new_full((partitions, length, sensors), torch.nan)
    for fold, weights in zip(folds, best, strict=False):
        for ticks in fold.split(CHUNK):
            forecasts[:, ticks] = (design(ticks)[..., :inputs] @ weights).float()
    return forecasts
