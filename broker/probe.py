"""Asks the broker what a reader has left to read."""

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
        self._messages_at: Offsets = {}
        self._none_between: dict[int, tuple[int, int]] = {}

    def end_offsets(self) -> Offsets | None:
        """None if the broker does not answer."""
        with suppress(KafkaError):
            consumer = self._connect()
            partitions = [TopicPartition(self._topic, number) for number in consumer.partitions_for_topic(self._topic)]
            return {part.partition: end for part, end in consumer.end_offsets(partitions, _TIMEOUT_MS).items()} or None
        return None

    def has_message(self, number: int, start: int, end: int) -> bool:
        """Transaction markers, aborted and expired messages take offsets that no reader gets: only a fetch tells."""
        if self._messages_at.get(number) != start and self._none_between.get(number) != (start, end):
            with suppress(KafkaError):
                consumer, partition = self._connect(), TopicPartition(self._topic, number)
                consumer.assign([partition])
                consumer.seek(partition, start)
                if consumer.poll(_PEEK_MS, max_records=1):
                    self._messages_at[number] = start
                elif consumer.position(partition, _TIMEOUT_MS) >= end:
                    self._none_between[number] = start, end
                consumer.unsubscribe()
        return self._none_between.get(number) != (start, end)

    def close(self) -> None:
        if self._consumer:
            self._consumer.close()

    def _connect(self) -> KafkaConsumer:
        self._consumer = self._consumer or self._kafka.open_consumer(
            metadata_max_age_ms=10_000,
            reconnect_backoff_max_ms=1_000,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=0,
            max_partition_fetch_bytes=1,
        )
        return self._consumer
