"""Readings to a Kafka topic, as one native message each."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from plantwatch.broker.client import Kafka
from plantwatch.errors import InputError, PlantwatchError
from plantwatch.generator.messages import message_frames
from plantwatch.ingest.readings import Readings

BATCH = 20_000  # messages encoded at a time
DELIVERY_TIMEOUT_MS = 30_000


def open_topic(kafka: Kafka, topic: str, append: bool = False) -> None:
    """Create the topic, or refuse one that is in use: simulated data must not reach a real plant's by accident."""
    kafka.create_topic(topic)
    if not append and kafka.holds_messages(topic):
        raise InputError(
            f"Topic {topic!r} already holds messages, which may be a real plant's: "
            "choose another --topic, or give --append to add to it."
        )


def send_readings(
    kafka: Kafka,
    topic: str,
    chunks: Iterable[Readings],
    sensors: Sequence[str],
    locations: Mapping[str, str],
    on_progress: Callable[[int], None] = lambda _: None,
) -> int:
    """Send readings to a topic from `open_topic`, keyed by sensor name, and count them once the broker has them all.

    A reading's `sensor` is an index into `sensors`. `on_progress` is given the time of the latest reading sent.
    """
    producer = Producer(
        {
            "bootstrap.servers": kafka.brokers,
            **kafka.security.for_librdkafka(),
            "enable.idempotence": True,  # a retry neither repeats nor reorders readings
            "partitioner": "murmur2_random",  # a key goes where Java's and kafka-python's producers put it
            "message.timeout.ms": DELIVERY_TIMEOUT_MS,
            "delivery.report.only.error": True,  # no call into Python for each success
            "on_delivery": _raise_failure,
            "log_level": 0,
        }
    )
    sent = 0
    try:
        for frame in message_frames(chunks, sensors, locations):
            for batch in frame.iter_slices(BATCH):
                _enqueue(producer, topic, batch["name"].to_list(), batch.write_ndjson().encode().splitlines())
                sent += len(batch)
                on_progress(batch["timestamp"][-1])
            producer.poll(0)
        while producer.flush(0.1):  # short waits, so that Ctrl-C is heard
            pass
    except KafkaException as error:
        raise PlantwatchError(
            f"Kafka at {kafka.brokers} did not take all readings for {topic!r} ({error.args[0].str()}): "
            "check the broker and the topic's settings, then send again to an empty topic."
        ) from error
    return sent


def _enqueue(producer: Producer, topic: str, keys: list[str], values: list[bytes]) -> None:
    for key, value in zip(keys, values, strict=True):
        while True:
            try:
                producer.produce(topic, value, key)
                break
            except BufferError:  # the broker is slower than we are
                producer.poll(0.01)


def _raise_failure(error: KafkaError | None, _: Message) -> None:
    if error:
        raise KafkaException(error)
