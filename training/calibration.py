"""Thresholds from the history's scores, and sensors' limits from its values."""

import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.bundle import Arrays, Bundle
from plantwatch.detector.health import QUIET_FACTOR
from plantwatch.detector.settings import DAY, TrainSettings
from plantwatch.errors import InputError

SLOWEST_DAY = 1440  # by default one false alarm a day, or one in this many ticks where that is longer
BLOCK = 30  # ticks, about as long as one excursion of the score
PLAIN_NOISE = 4  # the peaks of n noisy sensors' score are this, over the root of n, above its median
STEADY = 1.25  # times that, for three quarters of the peaks
ADAPTATION = 10  # times the amount by which the history's peaks exceed plain noise
HIGHEST_CEILING = 25  # times the usual score
LEAST_THRESHOLD = 0.1  # about two standard deviations in one sensor, for a history in which nothing moves

LIVELY = 10  # ticks: a sensor that ever rests for longer than this can rest for any time

Floats = NDArray[np.float64]


def find_lasting_faults(scores: Floats, sensors: int) -> NDArray[np.bool_]:
    """Of one partition's ticks, those in or beside a block whose median is as high as other blocks' peaks."""
    blocks = _blocks(scores)
    lasting = np.median(blocks, 1) > max(_high_peak(blocks.max(1)), LEAST_THRESHOLD)
    near = np.convolve(lasting, [1, 1, 1], "same") > 0
    # Where the rest is irregular too, such stretches are routine, as a nightly batch is, and must be learnt.
    steady = np.quantile(blocks.max(1), 0.75) <= np.median(scores) * (1 + STEADY * PLAIN_NOISE / math.sqrt(sensors))
    return np.repeat(near & steady & (near.mean() < 0.5), BLOCK)[: len(scores)]


def describe_scores(scores: Floats, sensors: NDArray[np.int64], settings: TrainSettings) -> Arrays:
    """All that calibration needs of `scores` [partition, tick], in which NaN is a tick to leave out."""
    rows = [_describe(row[~np.isnan(row)], size, settings) for row, size in zip(scores, sensors, strict=True)]
    return dict(zip(("usual", "middle_peak", "high_peak", "ceiling"), np.array(rows).T.copy(), strict=True))


def find_thresholds(arrays: Arrays, settings: TrainSettings, period: int) -> Floats:
    """From the description of the whole plant's scores, whose partitions share the false alarms."""
    usual, middle, high = arrays["usual"], arrays["middle_peak"], arrays["high_peak"]
    if settings.scorer == "paper":
        return np.asarray(high.clip(LEAST_THRESHOLD))
    # A Gumbel law through two quantiles of the blocks' peaks reaches rates that the history is too short to show.
    chance = min(BLOCK * _false_alarms_per_tick(settings, period) / len(usual), 0.5)
    threshold = high + (high - middle) * (_gumbel(chance) - _gumbel(0.1)) / (_gumbel(0.1) - _gumbel(0.5))
    return np.asarray(np.maximum(threshold, usual + LEAST_THRESHOLD))


def recalibrate(bundle: Bundle, false_alarms_per_day: float | None) -> Bundle:
    """The bundle that training would have made with this setting. None is the default rate."""
    changed = msgspec.to_builtins(bundle.manifest.settings) | {"false_alarms_per_day": false_alarms_per_day}
    try:
        settings = msgspec.convert(changed, TrainSettings)
    except msgspec.ValidationError as error:
        raise InputError(f"The bundle cannot be set to {false_alarms_per_day} false alarms a day: {error}.") from error
    threshold = find_thresholds(bundle.arrays, settings, bundle.manifest.period)
    return Bundle(msgspec.structs.replace(bundle.manifest, settings=settings), bundle.arrays | {"threshold": threshold})


def sensor_limits(values: Floats) -> Arrays:
    """From `values` [partition, tick, sensor]: each sensor's span, and how long it may rest or be absent."""
    resting, absent = _longest_run(values[:, 1:] == values[:, :-1]), _longest_run(np.isnan(values))
    return {
        "lowest": np.fmin.reduce(values, 1),
        "highest": np.fmax.reduce(values, 1),
        "longest_rest": np.where(resting <= LIVELY, resting, np.inf),
        "silent_after": QUIET_FACTOR * absent + 1,
    }


def _describe(scores: Floats, sensors: int, settings: TrainSettings) -> tuple[float, ...]:
    usual, peaks = float(np.median(scores)), _blocks(scores).max(1)
    if settings.scorer == "paper":
        return usual, float(np.median(peaks)), peaks.max(), usual

    # Only a partition that was irregular in its history may drift. In a steady one, any lasting change is a fault.
    tail = np.median([np.quantile(fifth, 0.998) for fifth in np.array_split(scores, 5)])
    irregularity = max(tail - usual * (1 + PLAIN_NOISE / math.sqrt(sensors)), 0)
    ceiling = min(usual + ADAPTATION * irregularity, HIGHEST_CEILING * usual) if settings.adaptation_hours else usual
    return usual, float(np.median(peaks)), _high_peak(peaks), ceiling


def _blocks(scores: Floats) -> Floats:
    return np.pad(scores, (0, -len(scores) % BLOCK), "edge").reshape(-1, BLOCK)


def _high_peak(peaks: Floats) -> float:
    """The 90th percentile, but no more than the quartiles allow: faults may fill over a tenth of the blocks."""
    lower, upper, high = np.quantile(peaks, [0.25, 0.75, 0.9])
    reach = (_gumbel(0.1) - _gumbel(0.25)) / (_gumbel(0.25) - _gumbel(0.75))
    return float(min(high, upper * (upper / lower) ** reach) if lower > 0 else high)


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
