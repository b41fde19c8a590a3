"""Forecast errors to a score for the partition, and the evidence against each sensor."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from plantwatch.detector.statistics import covariance, smooth, whitener
from plantwatch.model.stacked import Stacked


class Scores(NamedTuple):
    score: Tensor  # [partition, tick]
    evidence: Tensor  # [partition, tick, sensor]
    memory: Tensor  # [partition, -, sensor], to go on from; zeros at the start


class Scorer(Stacked):
    memory = 1

    def __init__(self, partitions: int, sensors: int) -> None:
        super().__init__()
        self.whiten_error = nn.Buffer(torch.zeros(partitions, sensors, sensors))
        self.whiten_level = nn.Buffer(torch.zeros(partitions, sensors, sensors))

    def fit(self, levels: Tensor, errors: Tensor) -> None:
        self.whiten_error = whitener(covariance(errors, floor=0.01))
        self.whiten_level = whitener(covariance(levels, floor=0.01))

    def forward(self, levels: Tensor, errors: Tensor, memory: Tensor) -> Scores:
        squares = (errors.nan_to_num() @ self.whiten_error).square_() + (levels @ self.whiten_level).square_()
        evidence = smooth(squares.where(~errors.isnan(), 0), memory, 5)
        return Scores(evidence.sum(-1).sqrt(), evidence, evidence[:, -1:])
