"""A job's progress, from its status topic alone."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from plantwatch.broker.client import Kafka
from plantwatch.broker.feed import Feed
from plantwatch.flink_jobs.reports import Counts, Status
from plantwatch.ingest.times import NEVER

HEARTBEAT_MS = 5_000  # the longest between a shard's status messages

_LOOK_BACK = 2_000  # offsets: enough to hold the last word of 128 shards


class StatusBoard:
    """Each shard's latest status: of one run, or else of whichever published last."""

    def __init__(self, kafka: Kafka, topic: str, run: str | None = None) -> None:
        self._kafka, self._topic, self._run = kafka, topic, run
        self._offsets = kafka.end_offsets(topic)
        self.shards: dict[int, Status] = {}

    @property
    def counts(self) -> Counts:
        by_shard = (msgspec.structs.astuple(status.counts) for status in self.shards.values())
        return Counts(*map(sum, zip(*by_shard, strict=True)))

    @property
    def is_whole(self) -> bool:
        """Every shard has reported."""
        return any(status.shards == len(self.shards) for status in self.shards.values())

    @property
    def scored_until(self) -> int:
        """The last tick that every partition has closed, the silent ones apart."""
        conditions = [status.condition for status in self.shards.values() if self.is_whole]
        latest = max((each.scored_until for each in conditions), default=NEVER)
        return min((each.scored_until for each in conditions if each.scored_sensors), default=latest)

    @property
    def finished(self) -> bool:
        return self.is_whole and all(status.finished for status in self.shards.values())

    def look_back(self) -> "StatusBoard":
        """Takes in what was published before now."""
        for records in Feed(self._kafka, self._topic).last_messages(_LOOK_BACK).values():
            self._take(records)
        return self

    def follow(self) -> Iterator[None]:
        """Keeps the board current, and yields several times a second."""
        for records in self._kafka.read(self._topic, self._offsets):
            self._take(records)
            yield

    def _take(self, records: Iterable[Any]) -> None:
        for record in records:
            self._offsets[record.partition] = record.offset + 1
            status = msgspec.json.decode(record.value, type=Status)
            if self._run in (None, status.run):
                if any(other.run != status.run for other in self.shards.values()):
                    self.shards = {}
                self.shards[status.shard] = status
