"""The wide table's layout, and a run of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.ingest.readings import Readings


@dataclass(frozen=True, eq=False)
class Grid:
    """Which sensor is in which column of which partition, and how long values hold. Times are milliseconds."""

    period: int
    partitions: tuple[tuple[str, ...], ...]
    sensor_hold: NDArray[np.int64]  # [partition, sensor]; padded, as the values are, to the widest partition
    partition_hold: NDArray[np.int64]  # [partition]
    average: bool = False  # a tick takes the mean of its readings, not the latest
    shared: tuple[int, ...] = ()  # the slots that each partition's leading columns repeat

    @property
    def width(self) -> int:
        return int(self.sensor_hold.shape[1])

    def slots(self) -> dict[str, int]:
        """Each sensor's index in a flattened [partition, sensor] array."""
        return {
            name: row * self.width + column
            for row, names in enumerate(self.partitions)
            for column, name in enumerate(names)
            if column >= len(self.shared)
        }

    def select(self, partitions: slice) -> "Grid":
        holds = {"sensor_hold": self.sensor_hold[partitions], "partition_hold": self.partition_hold[partitions]}
        return Grid(self.period, self.partitions[partitions], **holds, average=self.average, shared=self.shared)

    def sharing(self, sensors: Sequence[str]) -> "Grid":
        """With these sensors at the front of every partition too, so that each tick has their values."""
        slots = self.slots() if sensors else {}
        places = [divmod(slots[name], self.width) for name in sensors]
        holds = np.array([[self.sensor_hold[place] for place in places]] * len(self.partitions), np.int64)
        return replace(
            self,
            partitions=tuple((*sensors, *names) for names in self.partitions),
            sensor_hold=np.hstack([holds, self.sensor_hold]),
            shared=tuple(row * (len(sensors) + self.width) + len(sensors) + column for row, column in places),
        )

    def spread(self, readings: Readings) -> Readings:
        """With a copy of a shared sensor's readings for every partition."""
        parts = [readings]
        for column, slot in enumerate(self.shared):
            own = readings[readings["sensor"] == slot]
            parts.append(own.repeat(len(self.partitions)))
            parts[-1]["sensor"] = np.tile(column + self.width * np.arange(len(self.partitions)), len(own))
        return np.concatenate(parts) if self.shared else readings


class Ticks(NamedTuple):
    """The same number of consecutive ticks for some partitions, each from its own start."""

    partitions: NDArray[np.int64]  # [partition], ascending rows of the grid
    start: NDArray[np.int64]  # [partition], epoch milliseconds of the first tick
    values: NDArray[np.float64]  # [partition, tick, sensor]; NaN where a value is missing, and in the padding
    reported: NDArray[np.bool_] | None = None  # [partition, tick]; false where its own values are all only held
