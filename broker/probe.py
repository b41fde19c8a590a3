"""Asks the broker whether a reader has anything left to read."""

from contextlib import suppress

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from plantwatch.broker.client import Kafka, Offsets

_TIMEOUT_MS = 2_000
_PEEK_MS = 100


class TopicProbe:
    def __init__(self, kafka: Kafka, topic: str) -> None:
        self._kafka, self._topic = kafka, topic
        self._consumer: KafkaConsumer | None = None
        self._asked: Offsets = {}
        self._unread_at: Offsets = {}
        self.ends: Offsets = {}  # as of the last answer

    def drained(self, offsets: Offsets) -> dict[int, bool] | None:
        """For each Kafka partition, whether no message is at or after its offset. None if the broker is silent."""
        with suppress(KafkaError):
            self._consumer = self._consumer or self._kafka.open_consumer(
                metadata_max_age_ms=10_000,
                reconnect_backoff_max_ms=1_000,
                auto_offset_reset="earliest",
                fetch_max_wait_ms=0,
                max_partition_fetch_bytes=1,
            )
            partitions = [TopicPartition(self._topic, n) for n in self._consumer.partitions_for_topic(self._topic)]
            ends = self._consumer.end_offsets(partitions, _TIMEOUT_MS)
            self.ends = {partition.partition: end for partition, end in ends.items()}
            return {
                number: self._is_drained(self._consumer, number, offsets.get(number, 0), end)
                for number, end in self.ends.items()
            }
        return None

    def close(self) -> None:
        if self._consumer:
            self._consumer.close()

    def _is_drained(self, consumer: KafkaConsumer, number: int, offset: int, end: int) -> bool:
        stuck, self._asked[number] = self._asked.get(number) == offset, offset
        if offset >= end or not stuck or self._unread_at.get(number) == offset:
            return offset >= end
        # Transaction markers, aborted and expired messages take offsets that no reader gets: only a fetch tells.
        partition = TopicPartition(self._topic, number)
        consumer.assign([partition])
        consumer.seek(partition, offset)
        if unread := consumer.poll(_PEEK_MS, max_records=1):
            self._unread_at[number] = offset
        drained = not unread and consumer.position(partition, _TIMEOUT_MS) >= end
        consumer.unsubscribe()
        return drained
