"""The contract of a scorer: forecast errors to a score for the partition, and evidence against each sensor."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from plantwatch.model.stacked import Stacked

CHUNK = 128  # ticks


class Observed(NamedTuple):
    levels: Tensor  # [partition, tick, sensor], with missing ones filled in
    errors: Tensor  # [partition, tick, sensor]; NaN where a value is missing, and in warm-up
    days: Tensor  # [partition, tick], the time in days since the epoch


class Scores(NamedTuple):
    score: Tensor  # [partition, tick]
    current: Tensor  # [partition, tick]: the score without what lingers of earlier ticks. Alarms go by this
    evidence: Tensor  # [partition, tick, sensor], never negative
    memory: Tensor  # [partition, -, sensor], to go on from


class Scorer(Stacked, ABC):
    def __init__(self, partitions: int, sensors: int, memory: int) -> None:
        super().__init__()
        self.start = nn.Buffer(torch.zeros(partitions, memory, sensors))  # the memory at first, and after a gap

    @abstractmethod
    def fit(self, history: Observed) -> None:
        """Learn what is usual."""

    @abstractmethod
    def forward(self, seen: Observed, memory: Tensor) -> Scores:
        """Score consecutive ticks, each from itself and those before it."""

    def replay(self, history: Observed) -> Tensor:
        """The current scores of a whole history, as [partition, tick]."""
        memory, scores = self.start, []
        for part in zip(*(tensor.split(CHUNK, 1) for tensor in history), strict=True):
            _, current, _, memory = self(Observed(*part), memory)
            scores.append(current)
        return torch.cat(scores, 1)
