"""One stack of partitions: scale, forecast and score, each fitted on what the one before gives."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from plantwatch.detector.pipeline import Pipeline
from plantwatch.detector.scorer import Observed
from plantwatch.detector.settings import TrainSettings
from plantwatch.model.forecaster import Forecaster
from plantwatch.training.calibration import find_lasting_faults
from plantwatch.training.descent import fit_network, held_out
from plantwatch.training.ridge import fit_ridge

CHUNK = 64  # ticks


def fit_pipeline(
    pipeline: Pipeline,
    values: Tensor,
    days: Tensor,
    usable: Tensor,
    settings: TrainSettings,
    show: Callable[[float], None],
) -> tuple[Tensor, int]:
    """Fit on `values` [partition, tick, sensor]. Returns scores to calibrate on, and the steps taken."""
    scaler = pipeline.scaler
    scaler.fit(values)
    levels = scaler(values)
    filled = torch.cat([scaler.fill(part) for part in levels.split(16 * CHUNK, 1)], 1)
    sequence, sound = filled.mT.contiguous(), torch.ones_like(levels[..., 0], dtype=torch.bool)

    def fit_scorer(errors: Tensor, rows: Tensor) -> Tensor:
        history = Observed(filled[:, rows], errors[:, rows], days[rows].expand(len(values), -1))
        pipeline.scorer.fit(history)
        return pipeline.scorer.replay(history).where(sound[:, rows], torch.nan)

    if settings.scorer == "default":
        # A fault in the history would teach the forecast to follow that sensor, so a quick first fit looks for them.
        draft = copy.deepcopy(pipeline.forecaster.linear)
        scores = fit_scorer(levels - fit_ridge(draft, sequence, usable, sound, settings.lags), usable).cpu().numpy()
        faults = np.array([*map(find_lasting_faults, scores, (~scaler.padding).sum((1, 2)).tolist())])
        sound[:, usable] = ~torch.as_tensor(faults, device=sound.device)
        levels[~sound] = torch.nan

    errors, steps = _fit_forecaster(pipeline.forecaster, levels, sequence, usable, sound, settings, show)
    # The papers calibrate on their validation data alone.
    return fit_scorer(errors, usable[held_out(usable)] if settings.scorer == "paper" else usable), steps


def _fit_forecaster(
    forecaster: Forecaster,
    levels: Tensor,
    sequence: Tensor,
    usable: Tensor,
    sound: Tensor,
    settings: TrainSettings,
    show: Callable[[float], None],
) -> tuple[Tensor, int]:
    """Returns errors of the size that unseen data will give, as [partition, tick, sensor], and the steps taken."""
    errors = levels
    if "linear" not in settings.without:
        errors = levels - fit_ridge(forecaster.linear, sequence, usable, sound, settings.lags)
    network, window = forecaster.network, settings.window
    if network is None:
        return errors, 0

    spread = _spread(errors)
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

    # Where it trained it flatters itself, so those errors grow until it gains there what it gains on the others.
    left, seen = errors - trust[:, None] * learnt, usable[~held_out(usable)]
    unseen_share, seen_share = (_spread(left[:, rows]) / _spread(errors[:, rows]) for rows in (held, seen))
    left[:, seen] *= (unseen_share / seen_share).clamp(min=1)
    return left, steps


def _spread(errors: Tensor) -> Tensor:
    return errors.square().nanmean(1, keepdim=True).sqrt().nan_to_num().clamp(min=1e-3)
