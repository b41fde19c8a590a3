"""A look at a feed's latest messages before a job starts on it."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from statistics import median_low

import numpy as np

from plantwatch.broker.feed import Feed
from plantwatch.errors import InputError
from plantwatch.ingest.grid import Grid
from plantwatch.ingest.messages import Decoded, MessageDecoder, MessageSettings
from plantwatch.ingest.times import NEVER

_LOOKS = (100, 5_000, 200_000)  # messages: most topics show a known sensor at once, and a crowded one takes more


class Preview:
    def __init__(self, feed: Feed, grid: Grid, messages: MessageSettings) -> None:
        self.feed, self._slots = feed, grid.slots()
        self._decoder = MessageDecoder(messages, self._slots)

    def check_names(self) -> None:
        """A feed with messages must have a reading of the bundle's among the latest."""
        splits = self._look()
        if any(len(split.readings) for split in splits):
            return
        names = [name for split in splits for name in split.unknown_names]
        reasons = Counter(reason for split in splits for reason in split.rejected.values())
        if names or reasons:
            raise InputError(self.mismatch(names, reasons.most_common(1)[0][0] if reasons else ""))

    def mismatch(self, unknown_names: list[str], reason: str) -> str:
        if not unknown_names:
            return f"No message on {self.feed.selection!r} is a reading ({reason.rstrip('.')}): check --format."
        theirs = unknown_names[0]
        ours = [*get_close_matches(theirs, self._slots, 1, 0.3), *self._slots][0]
        return (
            f"No sensor on {self.feed.selection!r} is in the bundle, which has names such as {ours!r} where the topic "
            f"has {theirs!r}: check --topic, or map the names with --names."
        )

    def newest_time(self) -> int:
        """Of the last readings. A median for each split, so that a stray one does not count."""
        times = [split.readings["time"][-25:] for split in self._look()]
        return max((int(median_low(own)) for own in times if len(own)), default=NEVER)

    def _look(self) -> list[Decoded]:
        ends = self.feed.end_offsets()
        for messages in _LOOKS:
            splits = list(self._decode(max(messages // len(ends), 25)))
            if any(len(split.readings) for split in splits):
                break
        return splits

    def _decode(self, count: int) -> Iterator[Decoded]:
        for records in filter(None, self.feed.last_messages(count).values()):
            arrivals = np.array([record.timestamp for record in records], np.int64)
            yield self._decoder.decode([each.value for each in records], arrivals, [each.key for each in records])
