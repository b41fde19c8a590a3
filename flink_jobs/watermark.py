"""The Kafka timestamp up to which a shard has seen every message.

It is worked out from offsets, not left to Flink. Flink's watermark takes a slow Kafka partition for an idle one, stands
still on an idle topic, starts again from nothing after a restore, and never recovers from one timestamp far ahead.
"""

from collections.abc import Mapping

import msgspec
import numpy as np
from numpy.typing import NDArray

from plantwatch.broker.feed import Splits
from plantwatch.ingest.times import NEVER


class Position(msgspec.Struct, array_like=True):
    """How far one Kafka partition has been read."""

    offset: int  # of the next message
    arrival: int = NEVER  # later messages are taken to arrive after this
    newest: int = NEVER

    @classmethod
    def after(cls, offset: int, arrivals: NDArray[np.int64]) -> "Position":
        # The median, so that a producer whose clock is wrong neither hurries the others nor holds them up.
        return cls(offset + 1, int(np.median(arrivals)), int(arrivals.max()))


class Watermark:
    def __init__(self, positions: dict[str, Position]) -> None:
        self.positions = positions
        self.quiet = 0  # for how long the broker has confirmed that nothing is unread
        self._confirmed_at: int | None = None
        self._newest_at_last_check = NEVER

    @property
    def value(self) -> int:
        return min(position.arrival for position in self.positions.values()) + self.quiet

    @property
    def offsets(self) -> Splits:
        return {split: position.offset for split, position in self.positions.items()}

    @property
    def newest(self) -> int:
        return max(position.newest for position in self.positions.values())

    def advance(self, positions: Mapping[str, Position]) -> None:
        for split, new in positions.items():
            old = self.positions.get(split, new)
            self.positions[split] = Position(new.offset, max(old.arrival, new.arrival), max(old.newest, new.newest))
        self.quiet, self._confirmed_at = 0, None

    def skip(self, offsets: Splits) -> None:
        """Over offsets that hold no message."""
        for split, offset in offsets.items():
            self.positions.setdefault(split, Position(0)).offset = offset

    def check(self, drained: Mapping[str, bool], now: int) -> None:
        """Takes the broker's word on which Kafka partitions have nothing unread: empty if it gave none."""
        for split in drained:
            self.positions.setdefault(split, Position(0))
        for split, position in self.positions.items():
            if drained and drained.get(split, True):  # a deleted topic has nothing unread
                # One check behind, for messages that their producer has stamped but not yet sent.
                position.arrival = max(position.arrival, self._newest_at_last_check)
        self._newest_at_last_check = self.newest
        if not drained or not all(drained.values()):
            self.quiet, self._confirmed_at = 0, None
        elif self._confirmed_at is None:
            self._confirmed_at = now
        else:
            self.quiet = max(now - self._confirmed_at, 1)
