"""What each sensor of a table is like. A bundle keeps this, so that new data can be compared with its training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.bundle import Bundle
from plantwatch.ingest.columns import Values, each_column
from plantwatch.ingest.table import Table
from plantwatch.training.outliers import find_absurd, quantiles

NOISE_TICKS = 30  # in a stretch whose noise is measured
MOST_STATES = 8


class Profile(NamedTuple):
    """Low, middle and high are the 1st, 50th and 99th percentile. NaN is what the history is too short to tell."""

    low: float
    level: float
    high: float
    low_noise: float  # noise is the mean step from tick to tick, in a stretch of NOISE_TICKS
    noise: float
    high_noise: float
    rate: float  # readings for each tick with a value
    states: float  # the number of distinct values, or 0 if there are more than MOST_STATES or any is a fraction


@dataclass(frozen=True, eq=False)
class Survey:
    profiles: dict[str, Profile]  # of the sensors that have a value
    absurd: Counter[str]  # values that were set aside as missing
    missing: Counter[str]  # ticks with no value

    def pack(self, partitions: Sequence[Sequence[str]]) -> NDArray[np.float64]:
        """[partition, sensor, field], as a bundle's arrays are."""
        packed = np.zeros((len(partitions), max(map(len, partitions)), len(Profile._fields)))
        for row, names in enumerate(partitions):
            packed[row, : len(names)] = [self.profiles[name] for name in names]
        return packed


def unpack_profiles(bundle: Bundle) -> dict[str, Profile]:
    packed = bundle.arrays["profile"].reshape(-1, len(Profile._fields)).tolist()
    return {name: Profile(*packed[slot]) for name, slot in bundle.grid.slots().items()}


def survey_table(table: Table) -> Survey:
    """Also sets the table's absurd values to NaN."""
    survey = Survey({}, Counter(), Counter())
    for name, values, readings in zip(table.sensors, each_column(table.values), table.readings, strict=True):
        if (absurd := find_absurd(values)).any():
            values[absurd], survey.absurd[name] = np.nan, int(absurd.sum())
        missing = int(np.isnan(values).sum())
        if missing < len(values):
            survey.profiles[name] = _profile(values[~np.isnan(values)], float(readings / (len(values) - missing)))
            if missing:
                survey.missing[name] = missing
    return survey


def _profile(values: Values, rate: float) -> Profile:
    steps = np.abs(np.diff(values))
    noises = steps[: len(steps) - len(steps) % NOISE_TICKS].reshape(-1, NOISE_TICKS).mean(1)
    distinct = np.unique(values)
    has_states = len(distinct) == 1 or (len(distinct) <= MOST_STATES and not (distinct % 1).any())
    shares = (0.01, 0.5, 0.99)
    return Profile._make([*quantiles(values, *shares), *quantiles(noises, *shares), rate, len(distinct) * has_states])
