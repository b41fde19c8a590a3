"""A Kafka cluster as the commands see it: client settings and topics."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import confluent_kafka
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError, TopicAlreadyExistsError

from plantwatch.broker.security import Security, read_security
from plantwatch.errors import InputError, PlantwatchError

Offsets = dict[int, int]  # by Kafka partition

_TIMEOUT_MS = 10_000
_REFUSALS = {"_AUTHENTICATION": "refused the user name or password", "_SSL": "is not trusted, or does not speak TLS"}


@dataclass(frozen=True)
class Kafka:
    brokers: str
    config: Path | None = None  # a client properties file
    security: Security = field(init=False, default=Security())

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[\w.:\[\]-]+:\d{1,5}", broker) for broker in self.brokers.split(",")):
            raise InputError(f"{self.brokers!r} is not a list of brokers: write HOST:PORT, separated by commas.")
        if self.config:
            object.__setattr__(self, "security", read_security(self.config))

    def client_settings(self) -> dict[str, object]:
        """For every kafka-python client."""
        settings = {"bootstrap_servers": self.brokers.split(","), "bootstrap_timeout_ms": _TIMEOUT_MS}
        return settings | self.security.for_kafka_python()

    def open_consumer(self, **settings: object) -> KafkaConsumer:
        """A consumer that joins no group and creates no topic."""
        return KafkaConsumer(
            **self.client_settings(),
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            isolation_level="read_committed",
            **settings,
        )

    def create_topic(self, topic: str, partitions: int = -1, **configs: str) -> None:
        """Does nothing to a topic that exists. -1 leaves the count of Kafka partitions to the broker."""
        _check_name(topic)
        with self.admin() as admin, suppress(TopicAlreadyExistsError):
            if topic not in admin.list_topics():  # asking first needs no right to create topics
                admin.create_topics({topic: {"num_partitions": partitions, "configs": configs}}, wait_for_metadata=True)

    def delete_topics(self, topics: Iterable[str]) -> None:
        with self.admin() as admin:
            if existing := sorted(set(topics) & set(admin.list_topics())):
                admin.delete_topics(existing)

    def holds_messages(self, topic: str) -> bool:
        with self.consumer() as consumer:
            partitions = partitions_of(consumer, topic)
            return bool(partitions) and consumer.beginning_offsets(partitions) != consumer.end_offsets(partitions)

    def end_offsets(self, topic: str) -> Offsets:
        with self.consumer() as consumer:
            return _by_number(consumer.end_offsets(existing_partitions(consumer, topic)))

    def offsets_at(self, topic: str, timestamp: int) -> Offsets:
        """The first message with a Kafka timestamp at or after `timestamp`, or else the end."""
        with self.consumer() as consumer:
            ends = consumer.end_offsets(existing_partitions(consumer, topic))
            found = consumer.offsets_for_times(dict.fromkeys(ends, max(timestamp, 0)))
            return _by_number({part: found[part].offset if found[part] else end for part, end in ends.items()})

    def read(self, topic: str, start: Offsets | None = None, until_end: bool = False) -> Iterator[list[Any]]:
        """Batches of kafka-python's records, from the beginning by default. A quiet topic gives empty ones."""
        with self.consumer() as consumer:
            ends = consumer.end_offsets(existing_partitions(consumer, topic))
            consumer.assign(list(ends))
            consumer.seek_to_beginning()
            for number, offset in (start or {}).items():
                consumer.seek(TopicPartition(topic, number), offset)
            while not (until_end and all(consumer.position(part) >= end for part, end in ends.items())):
                yield [record for batch in consumer.poll(timeout_ms=100).values() for record in batch]

    def publish(self, topic: str, messages: Iterable[tuple[str, bytes]]) -> None:
        """A few keyed messages, which the broker has when this returns."""
        with self._explained(), closing(KafkaProducer(**self.client_settings())) as producer:
            for sending in [producer.send(topic, value, key.encode()) for key, value in messages]:
                sending.get(_TIMEOUT_MS / 1000)

    @contextmanager
    def admin(self) -> Iterator[KafkaAdminClient]:
        with self._explained(), closing(KafkaAdminClient(**self.client_settings())) as admin:
            yield admin

    @contextmanager
    def consumer(self, **settings: object) -> Iterator[KafkaConsumer]:
        with self._explained():
            consumer = self.open_consumer(**settings)
            try:
                yield consumer
            finally:
                if not sys.is_finalizing():  # by then its thread is gone, and closing would wait for ever
                    consumer.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            if self.config:
                self._name_refusal()
            raise PlantwatchError(
                f"Kafka at {self.brokers} failed ({error}): check the address, that the broker is up, "
                "and --kafka-config if it demands TLS or a password."
            ) from error

    def _name_refusal(self) -> None:
        """kafka-python takes a refused password or certificate for a timeout, and librdkafka tells them apart."""
        errors: list[Any] = []
        settings = {"bootstrap.servers": self.brokers, "log_level": 0, "error_cb": errors.append}
        client = confluent_kafka.Producer(settings | self.security.for_librdkafka())
        with suppress(confluent_kafka.KafkaException):
            client.list_topics(timeout=1)
        client.poll(0)
        for error in errors:
            if refused := _REFUSALS.get(error.name()):
                raise InputError(f"Kafka at {self.brokers} {refused}: check {self.config}.")


def partitions_of(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for number in sorted(consumer.partitions_for_topic(topic))]


def existing_partitions(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    _check_name(topic)
    if partitions := partitions_of(consumer, topic):
        return partitions
    raise InputError(f"There is no topic {topic!r}: check its name and --brokers, or create it.")


def _check_name(topic: str) -> None:
    if not re.fullmatch(r"[\w.-]{1,249}", topic, re.ASCII):
        raise InputError(f"{topic!r} cannot name a topic: use letters, digits, dots, dashes and underscores.")


def _by_number(offsets: Mapping[TopicPartition, int]) -> Offsets:
    return {part.partition: offset for part, offset in offsets.items()}
