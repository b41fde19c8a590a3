"""`plantwatch replay`"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from rich.progress import Progress

from plantwatch.cli.options import Brokers, From, HistoryPath, Topic, Until, progress, results
from plantwatch.ingest.times import format_time, parse_time

Append = Annotated[bool, typer.Option("--append", help="Send to a topic that already holds messages.")]


def replay(
    history: HistoryPath,
    brokers: Brokers,
    topic: Topic = "readings",
    speed: Annotated[float | None, typer.Option(help="1 is the history's own pace. By default, flat out.")] = None,
    append: Append = False,
    start: From = None,
    until: Until = None,
) -> None:
    """Send a history to Kafka, a message for each reading, with its own times."""
    from plantwatch.broker.client import Kafka
    from plantwatch.generator.pacing import at_speed
    from plantwatch.generator.sender import open_topic, send_readings
    from plantwatch.ingest.history import read_history

    kafka = Kafka(brokers)
    past = read_history(history).between(parse_time(start) if start else None, parse_time(until) if until else None)
    first, last = past.span
    chunks = past.readings() if speed is None else at_speed(past.readings(), speed, first)
    open_topic(kafka, topic, append)
    with time_bar("Sending", first, last) as advance:
        sent = send_readings(kafka, topic, chunks, past.sensors, past.locations, advance)
    results.print(f"Sent {sent:,} readings to {topic}: {describe_span(len(past.sensors), first, last)}.")


@contextmanager
def time_bar(label: str, first: int, last: int) -> Iterator[Callable[[int], None]]:
    """A progress bar over a span of time, moved by the time reached."""
    with Progress(console=progress, transient=True, disable=not progress.is_terminal) as bar:
        task = bar.add_task(label, total=last - first)
        yield lambda time: bar.update(task, completed=time - first)


def describe_span(sensors: int, first: int, last: int) -> str:
    return f"{sensors:,} sensors from {format_time(first)} to {format_time(last)}"
