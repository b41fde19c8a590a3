"""Asks the broker what a reader has left to read. A broker that does not answer is no error here."""

import time
from contextlib import suppress

from kafka import KafkaConsumer
from kafka.errors import KafkaError

from plantwatch.broker.client import partitions_of
from plantwatch.broker.feed import Feed, Splits, by_split, parse_split

DISCOVERY_SECONDS = 10  # between looks for new topics and Kafka partitions

_TIMEOUT_MS = 2_000
_PEEK_MS = 100


class FeedProbe:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._consumer: KafkaConsumer | None = None
        self._topics: list[str] = []
        self._discover_at = 0.0
        self._messages_at: Splits = {}
        self._none_between: dict[str, tuple[int, int]] = {}

    def end_offsets(self) -> Splits:
        """Empty if the broker does not answer."""
        with suppress(KafkaError):
            consumer = self._connect()
            if time.monotonic() > self._discover_at:
                self._topics, self._discover_at = self._feed.topics(consumer), time.monotonic() + DISCOVERY_SECONDS
            partitions = [part for topic in self._topics for part in partitions_of(consumer, topic)]
            return by_split(consumer.end_offsets(partitions, _TIMEOUT_MS))
        return {}

    def beginning(self, split: str) -> int:
        """The first offset that retention has left, or 0 if the broker does not answer."""
        with suppress(KafkaError):
            (offset,) = self._connect().beginning_offsets([parse_split(split)], _TIMEOUT_MS).values()
            return int(offset)
        return 0

    def has_message(self, split: str, start: int, end: int) -> bool:
        """Transaction markers, aborted and expired messages take offsets that no reader gets: only a fetch tells."""
        if self._messages_at.get(split) != start and self._none_between.get(split) != (start, end):
            with suppress(KafkaError):
                consumer, partition = self._connect(), parse_split(split)
                consumer.assign([partition])
                consumer.seek(partition, start)
                if consumer.poll(_PEEK_MS, max_records=1):
                    self._messages_at[split] = start
                elif consumer.position(partition, _TIMEOUT_MS) >= end:
                    self._none_between[split] = start, end
                consumer.unsubscribe()
        return self._none_between.get(split) != (start, end)

    def close(self) -> None:
        if self._consumer:
            self._consumer.close()

    def _connect(self) -> KafkaConsumer:
        self._consumer = self._consumer or self._feed.kafka.open_consumer(
            metadata_max_age_ms=DISCOVERY_SECONDS * 1000,
            reconnect_backoff_max_ms=1_000,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=0,
            max_partition_fetch_bytes=1,
        )
        return self._consumer
