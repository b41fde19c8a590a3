"""Thresholds from the history's scores, and sensors' limits from its values."""

import math

import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.bundle import Arrays
from plantwatch.detector.health import QUIET_FACTOR
from plantwatch.detector.settings import DAY, TrainSettings

SLOWEST_DAY = 1440  # by default one false alarm a day, or one in this many ticks where that is longer
BLOCK = 30  # ticks, about as long as one excursion of the score
PLAIN_NOISE = 4  # the peaks of n noisy sensors' score are this, over the root of n, above its median
ADAPTATION = 6  # times the amount by which the history's peaks exceed those
LEAST_THRESHOLD = 0.05  # about two standard deviations in one sensor, for a history in which nothing moves

LEAST_FROZEN = 12  # ticks
LIVELY = 10  # ticks: a sensor that ever rests for longer than this can rest for any time


def calibrate(scores: NDArray[np.float64], sensors: NDArray[np.int64], settings: TrainSettings, period: int) -> Arrays:
    """From `scores` [partition, tick] of the whole plant: each partition's usual score, threshold and ceiling."""
    usual = np.median(scores, 1)
    if settings.scorer == "paper":
        return {"usual": usual, "threshold": scores.max(1).clip(LEAST_THRESHOLD), "ceiling": usual}

    # A Gumbel law through two quantiles of the blocks' peaks reaches rates that the history is too short to show,
    # and is not moved by faults in fewer than a tenth of the blocks.
    peaks = np.maximum.reduceat(scores, np.arange(0, scores.shape[1], BLOCK), 1)
    middle, high = np.quantile(peaks, [0.5, 0.9], axis=1)
    chance = min(BLOCK * _false_alarms_per_tick(settings, period) / len(scores), 0.5)
    threshold = high + (high - middle) * (_gumbel(chance) - _gumbel(0.1)) / (_gumbel(0.1) - _gumbel(0.5))
    threshold = np.maximum(threshold, usual + LEAST_THRESHOLD)

    # Only a partition that was irregular in its history may drift. In a steady one, any lasting change is a fault.
    tail = np.median([np.quantile(fifth, 0.998, axis=1) for fifth in np.array_split(scores, 5, 1)], 0)
    irregularity = (tail - usual * (1 + PLAIN_NOISE / np.sqrt(sensors))).clip(0)
    room = ADAPTATION * irregularity if settings.adaptation_hours else 0
    return {"usual": usual, "threshold": threshold, "ceiling": usual + room}


def sensor_limits(values: NDArray[np.float64]) -> Arrays:
    """From `values` [partition, tick, sensor]: the ticks after which a sensor counts as frozen, and as silent."""
    resting, absent = _longest_run(values[:, 1:] == values[:, :-1]), _longest_run(np.isnan(values))
    frozen_after = np.where(resting <= LIVELY, np.maximum(QUIET_FACTOR * (resting + 1), LEAST_FROZEN), np.inf)
    return {"frozen_after": frozen_after, "silent_after": QUIET_FACTOR * absent + 1}


def _false_alarms_per_tick(settings: TrainSettings, period: int) -> float:
    if settings.false_alarms_per_day is None:
        return min(period / DAY, 1 / SLOWEST_DAY)
    return settings.false_alarms_per_day * period / DAY


def _gumbel(chance: float) -> float:
    """The value that a standard Gumbel variable exceeds with this chance."""
    return -math.log(-math.log1p(-chance))


def _longest_run(flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    counts = flags.cumsum(1)
    return np.asarray((counts - np.maximum.accumulate(counts * ~flags, 1)).max(1))
