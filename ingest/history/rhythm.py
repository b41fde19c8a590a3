"""How often sensors report, judged from a history's first readings."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.readings import Readings

_ROUND_PERIODS = np.outer([1, 1_000, 60_000], [1, 2, 3, 5, 10, 15, 20, 30, 60, 100, 120, 200, 250, 500, 1440]).ravel()
_SAMPLE_READINGS = 400_000
_SAMPLE_SENSORS = 500
_OUTAGE_FACTOR = 10  # a silence this far beyond the 99th percentile was an outage, not a steady value


class Series(NamedTuple):
    """One sensor's readings."""

    times: NDArray[np.int64]
    values: NDArray[np.float64]


def some_slots(sensors: Sequence[str]) -> dict[str, int]:
    """Few enough that a sample has many readings of each."""
    return {name: slot for slot, name in enumerate(sensors[:: max(len(sensors) // _SAMPLE_SENSORS, 1)])}


def sample_series(chunks: Iterable[Readings]) -> list[Series]:
    """Of the first chunks. Of a sensor's readings at one time only the first is kept."""
    parts, count = [], 0
    for chunk in chunks:
        parts.append([chunk[field].copy() for field in ("sensor", "time", "value")])
        if (count := count + len(chunk)) >= _SAMPLE_READINGS:
            break
    if not parts:
        return []
    sensor, time, value = map(np.concatenate, zip(*parts, strict=True))
    order = sensor.argsort(kind="stable")
    order = order[(np.diff(sensor[order], prepend=-1) != 0) | (np.diff(time[order], prepend=0) != 0)]
    return [Series(time[rows], value[rows]) for rows in np.split(order, np.flatnonzero(np.diff(sensor[order])) + 1)]


def usual_period(sample: Sequence[Series]) -> int:
    """The usual time between two readings of a sensor, rounded where the clocks jitter."""
    steps = np.concatenate([np.empty(0, np.int64), *(np.diff(series.times) for series in sample)])
    if not len(steps):
        raise InputError("No sensor has readings at two different times: give a longer history.")
    lengths, counts = np.unique(steps, return_counts=True)
    commonest = lengths[counts.argmax()]
    if counts.max() > len(steps) / 20 and np.mean(steps % commonest == 0) > 0.5:
        return int(commonest)
    return int(_ROUND_PERIODS[np.abs(np.log(_ROUND_PERIODS / np.median(steps))).argmin()])


def longest_rest(silences: NDArray[np.int64]) -> int:
    """A longer silence is an outage."""
    return _OUTAGE_FACTOR * int(np.sort(silences)[math.ceil(0.99 * (len(silences) - 1))])
