"""Readings to the levels that the forecaster takes, and back."""

import torch
from torch import Tensor, nn

from plantwatch.detector.statistics import covariance, quantiles, solve
from plantwatch.model.stacked import Stacked

LIMIT = 4.0  # ranges from the centre; further out, a reading tells nothing more


class Scaler(Stacked):
    def __init__(self, present: Tensor) -> None:
        super().__init__()
        partitions, sensors = present.shape
        self.padding = nn.Buffer(~present[:, None])
        self.centre = nn.Buffer(torch.zeros(partitions, 1, sensors, dtype=torch.float64))
        self.range = nn.Buffer(torch.ones(partitions, 1, sensors, dtype=torch.float64))
        self.precision = nn.Buffer(torch.zeros(partitions, sensors, sensors))

    def fit(self, values: Tensor) -> None:
        low, high = quantiles(values, 0, 1)
        self.centre.copy_(values.nanmean(1, keepdim=True).nan_to_num())
        self.range.copy_(torch.where(high > low, high - low, 1))
        identity = torch.eye(values.shape[-1], dtype=torch.float64, device=values.device)
        self.precision.copy_(solve(covariance(self(values), floor=0.01), identity).float())

    def forward(self, values: Tensor) -> Tensor:
        """[partition, tick, sensor] in float64 to levels in float32. Missing values stay NaN."""
        return ((values - self.centre) / self.range).float().clamp_(-LIMIT, LIMIT)

    def restore(self, levels: Tensor) -> Tensor:
        return levels * self.range + self.centre

    def fill(self, levels: Tensor) -> Tensor:
        """Give each missing level its most likely value, given the other sensors at that tick.

        A held or an average value would spoil the forecast of every sensor that follows the missing one.
        """
        missing = levels.isnan() & ~self.padding
        filled = levels.nan_to_num()
        if not missing.any():
            return filled
        row, tick = missing.any(-1).nonzero(as_tuple=True)
        unknown, columns = missing[row, tick].float().topk(int(missing.sum(-1).max()))
        block = self.precision[row[:, None, None], columns[:, :, None], columns[:, None, :]]
        block = block * unknown[:, :, None] * unknown[:, None, :] + torch.diag_embed(1 - unknown)
        pull = (filled @ self.precision)[row[:, None], tick[:, None], columns] * unknown
        filled[row[:, None], tick[:, None], columns] -= solve(block.double(), pull.double()[..., None])[..., 0].float()
        return filled.clamp_(-LIMIT, LIMIT)
