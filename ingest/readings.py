"""Readings in bulk: the one array that files and messages both become."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

READING = np.dtype(
    [
        ("time", "<i8"),
        ("value", "<f8"),  # NaN says that the value is missing
        ("sensor", "<i4"),
        ("split", "<u4"),  # stands for the topic and Kafka partition; this and the rest are zero in a file's readings
        ("offset", "<i8"),
        ("arrival", "<i8"),  # the Kafka timestamp
    ]
)
Readings = NDArray[Any]  # of READING


def make_readings(sensor: ArrayLike, time: ArrayLike, value: ArrayLike) -> Readings:
    readings = np.zeros(np.shape(sensor), READING)
    readings["sensor"], readings["time"] = sensor, time
    readings["value"] = np.where(np.isfinite(value), value, np.nan)
    return readings


def tick_of(times: NDArray[np.int64], period: int) -> NDArray[np.int64]:
    """A reading belongs to the first tick at or after its time."""
    return -(-times // period) * period


def order_by(partition: NDArray[np.int32], tick: NDArray[np.int64]) -> NDArray[np.intp]:
    """The stable order by partition, then tick."""
    # Ticks come nearly sorted, and numpy sorts narrow integers by radix: both passes are linear.
    by_tick = tick.argsort(kind="stable")
    narrow = partition.astype(np.min_scalar_type(partition.max(initial=0)))
    return np.asarray(by_tick[narrow[by_tick].argsort(kind="stable")])
