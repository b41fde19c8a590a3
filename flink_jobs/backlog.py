"""What a shard has yet to read, and what it never will."""

import time

from plantwatch.broker.feed import Splits
from plantwatch.broker.probe import FeedProbe
from plantwatch.flink_jobs.watermark import Watermark

_RETENTION_SECONDS = 1  # for which the broker's word on a split's beginning is reused

Loss = tuple[str, range]  # a split, and its offsets that retention deleted before they were read


class Backlog:
    def __init__(self, probe: FeedProbe, watermark: Watermark) -> None:
        self._probe, self._watermark = probe, watermark
        self._checked: Splits = {}
        self._beginnings: dict[str, tuple[int, float]] = {}

    def unread(self, ends: Splits) -> tuple[Splits, list[Loss]]:
        """The offsets left in each split. Those that hold nothing for a reader are passed over."""
        before, offsets = self._checked, self._watermark.offsets
        empty = {
            split: end
            for split, end in ends.items()
            if before.get(split) == offsets.get(split, 0) < end
            and not self._probe.has_message(split, offsets.get(split, 0), end)
        }
        losses = self.losses(empty)
        self._watermark.skip(empty)
        self._checked = dict.fromkeys(ends, 0) | self._watermark.offsets
        return {split: max(end - self._checked[split], 0) for split, end in ends.items()}, losses

    def losses(self, starts: Splits) -> list[Loss]:
        """In going on from `starts`. Transactions and compaction skip offsets too, and lose nothing."""
        offsets = self._watermark.offsets
        skipped = {split: start for split, start in starts.items() if start > offsets.get(split, start)}
        gone = [(split, range(offsets[split], min(start, self._beginning(split)))) for split, start in skipped.items()]
        return [(split, lost) for split, lost in gone if lost]

    def _beginning(self, split: str) -> int:
        if time.monotonic() > self._beginnings.get(split, (0, 0))[1]:
            self._beginnings[split] = self._probe.beginning(split), time.monotonic() + _RETENTION_SECONDS
        return self._beginnings[split][0]
