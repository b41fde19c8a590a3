"""The linear path, in closed form."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

from plantwatch.detector.statistics import solve
from plantwatch.model.forecaster import lagged
from plantwatch.model.stacked import Dense

FOLDS = 5
# More than the best forecast would take: a tighter fit leans on near-duplicate sensors, and breaks with any of them.
PENALTY = 3.0
CHUNK = 4096  # ticks


def fit_ridge(linear: Dense, sequence: Tensor, usable: Tensor, sound: Tensor, lags: int) -> Tensor:
    """Fit `linear` on the `usable` ticks of `sequence`, which is [partition, sensor, time].

    Each partition uses only those that are `sound`, which is [partition, tick].

    Returns forecasts as [partition, tick, sensor], each from a fit that did not see that fifth of the history, and
    NaN at the other ticks.
    """
    rows = lagged(sequence, lags + 1)  # each is the inputs, then the target
    inputs = 1 + lags * sequence.shape[1]
    folds = usable.tensor_split(FOLDS)

    def design(ticks: Tensor) -> Tensor:
        return F.pad(rows[:, ticks - lags].double(), (1, 0), value=1) * sound[:, ticks, None]

    def gram(fold: Tensor) -> Tensor:
        return reduce(torch.add, (part.mT @ part for part in map(design, fold.split(CHUNK))))

    grams = torch.stack([gram(fold) for fold in folds])
    whole = grams.sum(0, keepdim=True)
    fits = torch.cat([whole - grams, whole])
    fits.diagonal(0, -2, -1)[..., 1:inputs] += PENALTY  # the intercept is free
    *unseen, weights = solve(fits[..., :inputs, :inputs], fits[..., :inputs, inputs:])

    linear.load_state_dict({"bias": weights[:, :1], "weight": weights[:, 1:]})
    forecasts = torch.full_like(sequence.mT, torch.nan)
    for fold, weights in zip(folds, unseen, strict=True):
        for ticks in fold.split(CHUNK):
            forecasts[:, ticks] = (design(ticks)[..., :inputs] @ weights).float()
    return forecasts
