"""The learnt, per-sensor part of detection, which runs on the device: scale, forecast, score."""

from typing import NamedTuple

import torch
from torch import Tensor

from plantwatch.detector.fused_scorer import FusedScorer
from plantwatch.detector.paper_scorers import EgadScorer, MladScorer
from plantwatch.detector.scaler import Scaler
from plantwatch.detector.scorer import Observed, Scorer, Scores
from plantwatch.detector.settings import TrainSettings
from plantwatch.model.forecaster import Forecaster
from plantwatch.model.stacked import Stacked


class Outcome(NamedTuple):
    scores: Scores
    forecast: Tensor  # [partition, tick, sensor]
    window: Tensor  # [partition, sensor, time], to go on from


class Pipeline(Stacked):
    def __init__(self, settings: TrainSettings, clusters: Tensor) -> None:
        super().__init__()
        self.scaler = Scaler(clusters >= 0)
        self.forecaster = Forecaster(settings, clusters)
        paper = MladScorer if settings.model == "mlad" else EgadScorer
        self.scorer: Scorer = (paper if settings.scorer == "paper" else FusedScorer)(*clusters.shape)

    def forward(self, values: Tensor, days: Tensor, warm: Tensor, window: Tensor, memory: Tensor) -> Outcome:
        """`values` is [partition, tick, sensor], and a tick is `warm` once its window is full."""
        levels = self.scaler(values)
        filled = self.scaler.fill(levels)
        sequence = torch.cat([window, filled.mT], -1)
        forecast = self.forecaster(sequence[:, None, :, :-1])[:, 0].mT
        errors = (levels - forecast).where(warm[..., None], torch.nan)
        return Outcome(self.scorer(Observed(filled, errors, days), memory), forecast, sequence[..., values.shape[1] :])
