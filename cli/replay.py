"""`plantwatch replay`"""

from typing import Annotated

import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.options import Brokers, HistoryPath, KafkaConfig, Topic, results
from plantwatch.cli.progress import progress_bar
from plantwatch.ingest.times import format_time

Append = Annotated[bool, typer.Option("--append", help="Send to a topic that already holds messages.")]


@with_options
def replay(
    history: HistoryPath,
    brokers: Brokers,
    topic: Topic = "readings",
    speed: Annotated[float | None, typer.Option(help="1 is the history's own pace. By default, flat out.")] = None,
    append: Append = False,
    kafka_config: KafkaConfig = None,
    *,
    options: HistoryOptions,
) -> None:
    """Send a history to Kafka, a message for each reading, with its own times."""
    from plantwatch.broker.client import Kafka
    from plantwatch.generator.pacing import at_speed
    from plantwatch.generator.sender import open_topic, send_readings

    kafka = Kafka(brokers, kafka_config)
    past = options.read(history)
    first, last = past.span
    chunks = past.readings() if speed is None else at_speed(past.readings(), speed, first)
    open_topic(kafka, topic, append)
    with progress_bar("Sending", first, last) as advance:
        sent = send_readings(kafka, topic, chunks, past.sensors, past.locations, advance)
    results.print(f"Sent {sent:,} readings to {topic}: {describe_span(len(past.sensors), first, last)}.")


def describe_span(sensors: int, first: int, last: int) -> str:
    return f"{sensors:,} sensors from {format_time(first)} to {format_time(last)}"
