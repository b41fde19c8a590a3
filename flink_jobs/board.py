"""A job's progress, from its status topic alone."""

from collections.abc import Iterator

import msgspec

from plantwatch.broker.client import Kafka
from plantwatch.flink_jobs.reports import Counts, Status
from plantwatch.ingest.times import NEVER


class StatusBoard:
    """Each shard's latest status from now on: of one run, or else of whichever is publishing."""

    def __init__(self, kafka: Kafka, topic: str, run: str | None = None) -> None:
        self._kafka, self._topic, self._run = kafka, topic, run
        self._offsets = kafka.end_offsets(topic)
        self.shards: dict[int, Status] = {}

    @property
    def counts(self) -> Counts:
        by_shard = (msgspec.structs.astuple(status.counts) for status in self.shards.values())
        return Counts(*map(sum, zip(*by_shard, strict=True)))

    @property
    def scored_until(self) -> int:
        """The last tick that every partition has closed."""
        return min((status.scored_until for status in self._whole_job()), default=NEVER)

    @property
    def finished(self) -> bool:
        return min((status.finished for status in self._whole_job()), default=False)

    def follow(self) -> Iterator[None]:
        """Keeps the board current, and yields several times a second."""
        for records in self._kafka.read(self._topic, self._offsets):
            for record in records:
                self._offsets[record.partition] = record.offset + 1
                status = msgspec.json.decode(record.value, type=Status)
                if self._run in (None, status.run):
                    self.shards[status.shard] = status
            yield

    def _whole_job(self) -> list[Status]:
        """Nothing until every shard has reported."""
        return [status for status in self.shards.values() if status.shards == len(self.shards)]
