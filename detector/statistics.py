"""Statistics over the ticks of [partition, tick, sensor] tensors, in which NaN is a missing value."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


def quantiles(x: Tensor, *shares: float) -> list[Tensor]:
    """For each share, a [partition, 1, sensor] tensor; NaN for a sensor with no value."""
    # NaN sorts last. On a CPU, NumPy sorts several times faster than torch.
    ordered = torch.from_numpy(np.sort(x.numpy(), 1)) if x.is_cpu else x.sort(1).values
    last = ((~x.isnan()).sum(1, keepdim=True) - 1).clamp(min=0).double()
    return [ordered.gather(1, (last * share).round().long()) for share in shares]


def covariance(x: Tensor, floor: float, shrink: float = 0) -> Tensor:
    """[partition, sensor, sensor] about zero, in float64: correlations shrunk, and no spread under `floor`."""
    counts = (~x.isnan()).sum(1, keepdim=True).clamp(min=1)
    scaled = x.nan_to_num().double() / counts.sqrt()
    identity = torch.eye(x.shape[-1], dtype=torch.float64, device=x.device)
    return scaled.mT @ scaled * (1 - shrink * (1 - identity)) + floor**2 * identity


def whitener(matrix: Tensor) -> Tensor:
    """The symmetric inverse root of a covariance, under which each component still belongs to its sensor."""
    variances, axes = torch.linalg.eigh(matrix)
    root: Tensor = (axes * variances.rsqrt()[:, None]) @ axes.mT
    return root.float()


def solve(matrix: Tensor, targets: Tensor) -> Tensor:
    """For positive definite matrices. torch's general solver fails on large batched ones after `set_num_threads`."""
    return torch.cholesky_solve(targets, torch.linalg.cholesky(matrix))


def smooth(x: Tensor, before: Tensor, ticks: float) -> Tensor:
    """The exponential average with weight 1 / `ticks`, going on from `before`, which is [partition, 1, sensor]."""
    weights, carry = _decay(x.shape[1], ticks, x.device)
    return (weights @ x).addcmul_(carry, before)


@lru_cache(maxsize=256)
def _decay(length: int, ticks: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """The recursion as a triangular matrix, so that a run of ticks is one product."""
    steps = torch.arange(length + 1, dtype=torch.float64)
    age = steps[1:, None] - steps
    decay = ((1 - 1 / ticks) ** age.clamp(min=0)).where(age >= 0, 0)
    decay = decay.where(decay > 1e-12, 0)  # denormal numbers are slow
    return (decay[:, 1:] / ticks).float().to(device), decay[:, :1].float().to(device)
