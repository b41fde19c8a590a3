"""MLAD: gated temporal convolutions, a directed graph within clusters, and a head for each cluster.

Equation numbers are its paper's. Nothing is padded and nothing is normalised over time, so consecutive windows
share their activations and a run of them costs little more than one.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from plantwatch.model.network import Network
from plantwatch.model.settings import MLAD_REACH, ModelSettings
from plantwatch.model.stacked import Dense, Stacked, layer_norm

KERNELS = (2, 3, 6, 7)
LAYERS = 2
HOPS = 2
RESIDUAL, SKIP, END = 16, 16, 32  # channels
ALPHA = 3.0
IDENTITY = 0.3  # spread at the start
BETA = 0.1  # at the start
SMALLEST_CLUSTER = 5  # half of what DBSCAN asks for, as clusters can share their borders


class Mlad(Network):
    batch = (4, 16)

    def __init__(self, settings: ModelSettings, clusters: Tensor) -> None:
        super().__init__(settings, clusters)
        (partitions, sensors), width = clusters.shape, settings.width
        self.clusters = nn.Buffer(clusters)
        self.embeddings = nn.Parameter(torch.randn(partitions, 2, sensors, width))
        self.projections = nn.Parameter(torch.randn(partitions, 2, width, width) * 2 / width)
        self.layers = nn.ModuleList(Layer(partitions, RESIDUAL if depth else 1) for depth in range(LAYERS))
        self.skip_window = Dense(partitions, settings.window, SKIP).favour_latest()
        # Not in the paper, where the sensors of a cluster can differ only by their edges.
        self.identity = nn.Parameter(torch.randn(partitions, sensors, 1, 1, SKIP) * IDENTITY)
        self.skip_layers = nn.ModuleList(Dense(partitions, RESIDUAL, SKIP) for _ in range(LAYERS + 1))
        self.shared = nn.ModuleList([Dense(partitions, SKIP, END), Dense(partitions, END, SKIP)])
        heads = clusters.clamp(min=0) * ("heads" not in settings.without)
        self.heads = nn.ModuleList([ClusterDense(heads, SKIP, SKIP), ClusterDense(heads, SKIP, 1, gain=0)])
        self.graph = nn.Buffer(torch.zeros(partitions, sensors, sensors))
        self.fix_graph()

    def forward(self, x: Tensor) -> Tensor:
        window = self.settings.window
        length = x.shape[-1] - window + 1
        graph = self.adjacency() if self.training else self.graph
        x = x.transpose(1, 2)  # [partition, sensor, batch, time], so that one product spreads over all the ticks
        skip = self.skip_window(x.unfold(-1, window, 1)).add_(self.identity)
        z = x[..., window - MLAD_REACH :, None]
        for layer, skip_layer in zip(self.layers, self.skip_layers, strict=False):
            encoded, z = layer(z, graph)
            skip = skip_layer(encoded[..., -length:, :]).add_(skip)
        y = self.skip_layers[-1](z).add_(skip).relu_()
        for shared in self.shared:  # 4.4
            y = shared(y).relu_()
        forecast: Tensor = self.heads[1](self.heads[0](y).relu())
        return forecast.squeeze(-1).transpose(1, 2)

    def adjacency(self) -> Tensor:
        """[partition, sensor, source]: the row-normalised A + I of equation 6."""
        first, second = torch.tanh(ALPHA * self.embeddings @ self.projections).unbind(1)  # (2)
        weights = torch.tanh(ALPHA * (first @ second.mT - second @ first.mT)).relu()  # (3)
        groups = self.clusters.clamp(max=0) if "mask" in self.settings.without else self.clusters
        weights = weights * (groups[:, :, None] == groups[:, None, :])  # (4), (5)
        strongest = weights.topk(min(self.settings.neighbours, weights.shape[-1]))
        weights = torch.zeros_like(weights).scatter(-1, strongest.indices, strongest.values)
        return F.normalize(weights + torch.eye(weights.shape[-1], device=weights.device), p=1, dim=-1)

    @torch.no_grad()
    def fix_graph(self) -> None:
        self.graph.copy_(self.adjacency())

    def links(self) -> Tensor:
        return self.graph > 0


class Layer(Stacked):
    """A gated convolution over time, then propagation over the graph, on [partition, sensor, batch, time, channel]."""

    def __init__(self, partitions: int, channels: int) -> None:
        super().__init__()
        longest = max(KERNELS)
        # A convolution of a linear projection is a convolution of its input, so only the residual is projected.
        self.project = Dense(partitions, channels, RESIDUAL) if channels != RESIDUAL else nn.Identity()
        self.convolve = Dense(partitions, longest * channels, 2 * RESIDUAL, gain=6)  # inputs are small
        # The four kernel lengths are one product, in which a short kernel's older taps are held at zero.
        age = torch.arange(longest, 0, -1).repeat_interleave(channels)
        lengths = torch.tensor(KERNELS).repeat(2 * RESIDUAL // len(KERNELS))
        self.taps = nn.Buffer((age[:, None] <= lengths).repeat(partitions, 1, 1), persistent=False)
        self.beta = nn.Parameter(torch.full((partitions, 1, 1), math.log(BETA / (1 - BETA))))  # as log-odds
        self.mix = nn.ModuleList(Dense(partitions, RESIDUAL, RESIDUAL) for _ in range(HOPS + 1))

    def forward(self, z: Tensor, graph: Tensor) -> tuple[Tensor, Tensor]:
        """The encoded features and the layer's output, both shorter than `z` by the kernel's length less one."""
        longest, channels = max(KERNELS), z.shape[-1]
        spans = z.flatten(-2).unfold(-1, longest * channels, channels)
        both = torch.baddbmm(self.convolve.bias, spans.flatten(1, -2), self.convolve.weight * self.taps)
        # tanh(a) = 2 sigmoid(2a) - 1, with the inner 2 left to the weights, so one pass serves filter and gate.
        filtered, gate = both.sigmoid_().view(*spans.shape[:-1], -1).chunk(2, -1)
        encoded = (2 * filtered - 1) * gate  # (1)
        return encoded, layer_norm(self.propagate(encoded, graph).add_(self.project(z[..., longest - 1 :, :])))

    def propagate(self, encoded: Tensor, graph: Tensor) -> Tensor:
        beta = self.beta.sigmoid()
        h = encoded.flatten(2)
        kept, spread = beta * h, (1 - beta) * graph
        out: Tensor = self.mix[0](encoded)
        for mix in self.mix[1:]:
            h = torch.baddbmm(kept, spread, h)  # (6)
            out = mix(h.view_as(encoded)).add_(out)  # (7)
        return out


class ClusterDense(Stacked):
    """An affine map with weights for each cluster, on [partition, sensor, ..., inputs] (section 4.4)."""

    def __init__(self, clusters: Tensor, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        # Room for as many clusters as the width allows, so that stacks trained apart have the same shape.
        partitions, most = len(clusters), max(1, clusters.shape[1] // SMALLEST_CLUSTER)
        self.member = nn.Buffer(F.one_hot(clusters.clamp(max=most - 1), most).float(), persistent=False)
        self.weight = nn.Parameter(torch.randn(partitions, most, inputs, outputs) * gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(partitions, most, outputs))

    def forward(self, y: Tensor) -> Tensor:
        weight = (self.member @ self.weight.flatten(2)).view(-1, *self.weight.shape[2:])
        bias = (self.member @ self.bias).flatten(0, 1)[:, None]
        return torch.baddbmm(bias, y.flatten(0, 1).flatten(1, -2), weight).view(*y.shape[:-1], -1)
