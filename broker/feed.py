"""The topics that a job reads, taken as one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from plantwatch.broker.client import Kafka, existing_partitions
from plantwatch.errors import InputError

Splits = dict[str, int]  # an offset for each Kafka partition of each topic, by `split_name`


def split_name(topic: str, partition: int) -> str:
    return f"{topic}:{partition}"


def parse_split(split: str) -> TopicPartition:
    topic, _, partition = split.partition(":")
    return TopicPartition(topic, int(partition))


def by_split(offsets: Mapping[TopicPartition, int]) -> Splits:
    return {split_name(*partition): offset for partition, offset in offsets.items()}


@dataclass(frozen=True)
class Feed:
    kafka: Kafka
    selection: str  # names separated by commas, in which * stands for any text
    excluded: tuple[str, ...] = ()  # what a * never matches

    @property
    def names(self) -> list[str]:
        return sorted({name.strip() for name in self.selection.split(",")})

    @property
    def pattern(self) -> str | None:
        """A regular expression that Python and Java read alike, or None for plain names."""
        if "*" not in self.selection:
            return None
        wanted, unwanted = (
            "|".join(re.escape(name).replace(r"\*", ".*") for name in names)
            for names in (self.names, ["__*", *self.excluded])
        )
        return f"(?!(?:{unwanted})$)(?:{wanted})"

    def topics(self, consumer: KafkaConsumer) -> list[str]:
        if not (pattern := self.pattern):
            return self.names
        return sorted(topic for topic in consumer.topics() if re.fullmatch(pattern, topic))

    def topic_ids(self) -> dict[str, str]:
        """An id differs for a topic of the same name that was made anew, or is in another cluster."""
        topics = sorted({parse_split(split).topic for split in self.end_offsets()})
        with self.kafka.admin() as admin:
            return {topic["name"]: str(topic["topic_id"]) for topic in admin.describe_topics(topics)}

    def end_offsets(self) -> Splits:
        with self.kafka.consumer() as consumer:
            return by_split(consumer.end_offsets(self._partitions(consumer)))

    def offsets_at(self, timestamp: int) -> Splits:
        """The first message with a Kafka timestamp at or after `timestamp`, or else the end."""
        with self.kafka.consumer() as consumer:
            ends = consumer.end_offsets(self._partitions(consumer))
            found = consumer.offsets_for_times(dict.fromkeys(ends, max(timestamp, 0)))
            return by_split({part: found[part].offset if found[part] else end for part, end in ends.items()})

    def last_messages(self, count: int, ends: Splits | None = None) -> dict[str, list[Any]]:
        """kafka-python's records at the last `count` offsets of each split, or those before the given `ends`."""
        with self.kafka.consumer() as consumer:
            stops = {parse_split(split): end for split, end in (ends or self.end_offsets()).items()}
            consumer.assign(list(stops))
            for part, beginning in consumer.beginning_offsets(list(stops)).items():
                consumer.seek(part, max(stops[part] - count, beginning))
            records: dict[TopicPartition, list[Any]] = {part: [] for part in stops}
            while done := {part: consumer.position(part) >= stop for part, stop in stops.items()}:
                if all(done.values()):
                    break
                consumer.pause(*(part for part in done if done[part]))
                for part, batch in consumer.poll(timeout_ms=100).items():
                    records[part] += [record for record in batch if record.offset < stops[part]]
            return {split_name(*part): own for part, own in records.items()}

    def commit(self, group: str, offsets: Splits) -> None:
        with self.kafka.consumer(group_id=group) as consumer:
            consumer.commit({parse_split(split): OffsetAndMetadata(at, "", -1) for split, at in offsets.items()})

    def _partitions(self, consumer: KafkaConsumer) -> list[TopicPartition]:
        if not (topics := self.topics(consumer)):
            raise InputError(f"No topic at {self.kafka.brokers} matches {self.selection!r}: check it, or create one.")
        return [part for topic in topics for part in existing_partitions(consumer, topic)]
