"""Layers that hold one set of weights for each partition, so that all partitions run in one call."""

import copy
from typing import Self

import torch
from torch import Tensor, nn


class Stacked(nn.Module):
    """A module whose every parameter and buffer has the partition as its first axis."""

    def select(self, rows: slice | Tensor) -> Self:
        """The same module for some of the partitions, for inference. A slice copies no weights."""
        return _select(self, rows)  # type: ignore[return-value]


def _select(module: nn.Module, rows: slice | Tensor) -> nn.Module:
    part = copy.copy(module)
    tensors = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
    part.__dict__.update(
        _parameters={},
        _buffers={name: tensor.detach()[rows] for name, tensor in tensors},
        _modules={name: _select(child, rows) for name, child in module.named_children()},
    )
    return part


class Dense(Stacked):
    """An affine map of the last axis: [partition, ..., inputs] to [partition, ..., outputs]."""

    def __init__(self, partitions: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(partitions, inputs, outputs) * gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(partitions, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x.flatten(1, -2), self.weight).view(*x.shape[:-1], -1)

    @torch.no_grad()
    def favour_latest(self) -> Self:
        """For inputs that are a window: start with weights that fall with age, or the newest values drown in it."""
        scale = 1 / torch.arange(self.weight.shape[1], 0, -1)
        self.weight.mul_((scale / scale.square().mean().sqrt())[:, None])
        return self

    def outputs_first(self, x: Tensor) -> Tensor:
        """The same as [partition, outputs, ...], which is several times faster for one or two outputs."""
        return torch.baddbmm(self.bias.mT, self.weight.mT, x.flatten(1, -2).mT).view(len(x), -1, *x.shape[1:-1])


def layer_norm(x: Tensor) -> Tensor:
    """Over the last axis. On rows this short, torch's own takes twice as long."""
    x = x - x.mean(-1, keepdim=True)
    squares: Tensor = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square()
    return x * (squares / x.shape[-1] + 1e-5).rsqrt()
