"""The wide table's layout, and a run of its rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Grid:
    """Which sensor is in which column of which partition, and how long values hold. Times are milliseconds."""

    period: int
    partitions: tuple[tuple[str, ...], ...]
    sensor_hold: NDArray[np.int64]  # [partition, sensor]; padded, as the values are, to the widest partition
    partition_hold: NDArray[np.int64]  # [partition]

    @property
    def width(self) -> int:
        return int(self.sensor_hold.shape[1])

    def slots(self) -> dict[str, int]:
        """Each sensor's index in a flattened [partition, sensor] array."""
        return {
            name: row * self.width + column
            for row, names in enumerate(self.partitions)
            for column, name in enumerate(names)
        }

    def select(self, partitions: slice) -> "Grid":
        return Grid(
            self.period, self.partitions[partitions], self.sensor_hold[partitions], self.partition_hold[partitions]
        )


class Ticks(NamedTuple):
    """The same number of consecutive ticks for some partitions, each from its own start."""

    partitions: NDArray[np.int64]  # [partition], ascending rows of the grid
    start: NDArray[np.int64]  # [partition], epoch milliseconds of the first tick
    values: NDArray[np.float64]  # [partition, tick, sensor]; NaN where a value is missing, and in the padding
