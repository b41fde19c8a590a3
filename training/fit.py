"""One stack of partitions: scale, forecast and score, each fitted on what the one before gives."""

from collections.abc import Callable

import torch
from torch import Tensor

from plantwatch.detector.pipeline import Pipeline
from plantwatch.detector.settings import TrainSettings
from plantwatch.model.forecaster import Forecaster
from plantwatch.training.descent import fit_network, held_out
from plantwatch.training.ridge import fit_ridge

CHUNK = 64  # ticks


def fit_pipeline(
    pipeline: Pipeline, values: Tensor, usable: Tensor, settings: TrainSettings, show: Callable[[float], None]
) -> tuple[Tensor, int]:
    """Fit on `values` [partition, tick, sensor]. Returns the scores of the `usable` ticks, and the steps taken."""
    scaler = pipeline.scaler
    scaler.fit(values)
    levels = scaler(values)
    filled = torch.cat([scaler.fill(part) for part in levels.split(16 * CHUNK, 1)], 1)
    errors, steps = _fit_forecaster(pipeline.forecaster, levels, filled.mT.contiguous(), usable, settings, show)

    filled, errors = filled[:, usable], errors[:, usable]
    pipeline.scorer.fit(filled, errors)
    memory = filled.new_zeros(len(filled), pipeline.scorer.memory, filled.shape[-1])
    scores = []
    for part in zip(filled.split(CHUNK, 1), errors.split(CHUNK, 1), strict=True):
        score, _, memory = pipeline.scorer(*part, memory)
        scores.append(score)
    return torch.cat(scores, 1), steps


def _fit_forecaster(
    forecaster: Forecaster,
    levels: Tensor,
    sequence: Tensor,
    usable: Tensor,
    settings: TrainSettings,
    show: Callable[[float], None],
) -> tuple[Tensor, int]:
    """Returns errors of the size that unseen data will give, as [partition, tick, sensor], and the steps taken."""
    errors = levels
    if "linear" not in settings.without:
        errors = levels - fit_ridge(forecaster.linear, sequence, usable, settings.lags)
    network, window = forecaster.network, settings.window
    if network is None:
        return errors, 0

    spread = errors.square().nanmean(1, keepdim=True).sqrt().nan_to_num().clamp(min=1e-3)
    steps = fit_network(network, sequence, (errors / spread).mT, usable, settings, show)
    learnt = torch.zeros_like(errors)
    with torch.no_grad():
        for first in range(window, sequence.shape[-1], CHUNK):
            part = sequence[:, None, :, first - window : first + CHUNK]
            learnt[:, first : first + CHUNK] = network(part[..., :-1])[:, 0].mT * spread

    # Trust the network, for each sensor, as far as it helps on the blocks that it never saw.
    held = usable[held_out(usable)]
    offered = learnt[:, held].where(~errors[:, held].isnan(), 0)
    trust = ((offered * errors[:, held]).nansum(1) / offered.square().sum(1).clamp(min=1e-12)).clamp(0, 1)
    forecaster.gain.copy_(trust * spread[:, 0])
    return errors - trust[:, None] * learnt, steps
