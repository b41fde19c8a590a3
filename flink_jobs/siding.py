"""Where the readings of a Kafka partition that is read far ahead of the others wait: in Flink's state, not in memory.

Flink's watermark alignment would pause that partition instead, but one wrong clock would pause it for ever.
"""

import heapq
from typing import Any

import numpy as np

from plantwatch.ingest.closing import Moment
from plantwatch.ingest.readings import READING, Readings

Parked = list[tuple[int, int]]  # a heap of each parcel's earliest arrival and its key


class Siding:
    def __init__(self, parcels: Any, parked: Parked) -> None:
        """`parcels` is a map state of bytes."""
        self._parcels, self._parked = parcels, parked
        self._next_key = max((key + 1 for _, key in parked), default=0)

    def park(self, readings: bytes, watermark: int) -> bytes:
        """Keeps those that arrived after the watermark, and returns the others."""
        rows: Readings = np.frombuffer(readings, READING)
        ahead = rows["arrival"] > watermark
        # A parcel for each split, or the slowest one's readings would bring the others' back with them.
        for split in np.unique(rows["split"][ahead]):
            parcel = rows.compress(ahead & (rows["split"] == split))
            self._parcels.put(self._next_key, parcel.tobytes())
            heapq.heappush(self._parked, (int(parcel["arrival"].min()), self._next_key))
            self._next_key += 1
        return rows.compress(~ahead).tobytes()

    def release(self, moment: Moment, room: int) -> tuple[bytes, Moment]:
        """About `room` readings that the watermark has reached, and the moment held back before any still parked."""
        released: list[bytes] = []
        while self._is_due(moment) and sum(map(len, released)) < room * READING.itemsize:
            _, key = heapq.heappop(self._parked)
            released.append(self._parcels.get(key))
            self._parcels.remove(key)
        return b"".join(released), Moment(self._parked[0][0] - 1, moment.lateness) if self._is_due(moment) else moment

    def _is_due(self, moment: Moment) -> bool:
        return bool(self._parked) and self._parked[0][0] <= moment.watermark
