"""EGAD: attention with edge features over a learnt, sampled graph (section 3.2 of its paper)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from plantwatch.model.network import Network
from plantwatch.model.settings import ModelSettings
from plantwatch.model.stacked import Dense, layer_norm

TEMPERATURE = math.pi
SLOPE = 0.2
BITS = math.log2(math.e)
LARGEST_END = 30.0  # of an edge's logit, in bits, so that the softmax cannot overflow


class Egad(Network):
    batch = (64, 1)

    def __init__(self, settings: ModelSettings, clusters: Tensor) -> None:
        super().__init__(settings, clusters)
        (partitions, sensors), width = clusters.shape, settings.width
        self.present = nn.Buffer(clusters >= 0)
        self.embedding = nn.Parameter(torch.randn(partitions, sensors, width))
        self.keep = nn.Parameter(torch.full((partitions, sensors, sensors), 2.0))  # log-odds of keeping an edge
        self.edge_weight = nn.Parameter(torch.ones(partitions, 1, 1))
        self.encode = Dense(partitions, settings.window, width).favour_latest()
        # The attention vector over [v, h] of both ends, split so that no pair is ever concatenated.
        self.attend_embedding = Dense(partitions, width, 2)
        self.attend_feature = Dense(partitions, width, 2)
        self.merge = Dense(partitions, width, width, gain=2)  # or a neighbour's values could not be told from one's own
        self.expand = Dense(partitions, width, width)
        self.contract = Dense(partitions, width, width)
        self.hidden = Dense(partitions, width, width)
        self.forecast = Dense(partitions, width, 1, gain=0)
        self.graph = nn.Buffer(torch.zeros(partitions, sensors, sensors))
        self.fix_graph()

    def forward(self, x: Tensor) -> Tensor:
        without = self.settings.without
        h = self.encode(x.unfold(-1, self.settings.window, 1).transpose(2, 3))  # [partition, batch, time, sensor, -]
        o = h if "graph" in without else self.attend(h)  # 3.2.2
        if "output" in without:
            o = o.relu()
        else:
            o = layer_norm(self.merge(o).add_(h))
            o = layer_norm(self.contract(self.expand(o).relu_()).add_(o))
        if "embedding" not in without:
            o = o * self.embedding[:, None, None]
        return self.forecast.outputs_first(self.hidden(o).relu_())[:, 0].mT  # 3.2.3

    def attend(self, h: Tensor) -> Tensor:
        """The neighbours' features, weighted by the softmax of LeakyReLU(a · [v_i, h_i, v_j, h_j, cos_ij]).

        The softmax is written out, in base 2 and divided after the sum, at a third of the cost of torch's.
        """
        ends = self.attend_feature.outputs_first(h)
        if "embedding" not in self.settings.without:
            ends = ends + self.attend_embedding.outputs_first(self.embedding)[:, :, None, None]
        own, other = (BITS * ends).clamp(-LARGEST_END, LARGEST_END).unbind(1)
        edges = self.edges() if self.training else self.graph
        logits = other[..., None, :].add(edges[:, None, None], alpha=BITS).add_(own[..., None])
        weights = F.leaky_relu(logits, SLOPE, inplace=not self.training).exp2_()  # [..., sensor, neighbour]
        if self.training and "sampling" not in self.settings.without:
            weights = weights * self.sample_edges()[:, None, None]
        return weights @ h / weights.sum(-1, keepdim=True)

    def edges(self) -> Tensor:
        """3.2.1: the edge term of the attention for a sensor's top k by cosine and itself, and -inf elsewhere."""
        unit = F.normalize(self.embedding, dim=-1)
        cosine = unit @ unit.mT
        others = self.present[:, None, :] & ~self._itself()
        nearest = cosine.masked_fill(~others, -2).topk(min(self.settings.neighbours, cosine.shape[-1])).indices
        linked = torch.zeros_like(others).scatter(-1, nearest, True) & others | self._itself()
        term = torch.zeros_like(cosine) if "edge" in self.settings.without else self.edge_weight * cosine
        return term.masked_fill(~linked, -math.inf)

    def sample_edges(self) -> Tensor:
        """3.2.1: a hard Gumbel-softmax draw between keeping and hiding each edge. A sensor always sees itself."""
        choices = torch.stack([self.keep, torch.zeros_like(self.keep)])
        return F.gumbel_softmax(choices, TEMPERATURE, hard=True, dim=0)[0].masked_fill(self._itself(), 1)

    @torch.no_grad()
    def fix_graph(self) -> None:
        self.graph.copy_(self.edges().masked_fill((self.keep < 0) & ~self._itself(), -math.inf))

    def links(self) -> Tensor:
        return self.graph.isfinite()

    def _itself(self) -> Tensor:
        return torch.eye(self.present.shape[1], dtype=torch.bool, device=self.present.device)
