"""`plantwatch alarms`: read the alarm topic."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import typer

from plantwatch.alarms.message import Alarm, Suspect
from plantwatch.cli.options import AlarmTopic, Brokers, progress, results

_COLOURS = {"open": "bold red", "update": "yellow", "closed": "green"}
_SENSORS_SHOWN = 3


def alarms(
    brokers: Brokers,
    alarm_topic: AlarmTopic = "alarms",
    as_json: Annotated[bool, typer.Option("--json", help="One message a line, for pipes.")] = False,
    until_end: Annotated[bool, typer.Option("--until-end", help="Stop at the topic's present end.")] = False,
) -> None:
    """Print the alarms on a topic from its beginning, and follow it until Ctrl-C."""
    from plantwatch.broker.client import Kafka

    with suppress(KeyboardInterrupt):
        for records in Kafka(brokers).read(alarm_topic, until_end=until_end):
            for alarm, message in decode_alarms(records):
                if as_json:
                    typer.echo(message)
                else:
                    show_alarm(alarm)


def decode_alarms(records: Iterable[Any]) -> Iterator[tuple[Alarm, bytes]]:
    for record in records:
        try:
            yield msgspec.json.decode(record.value or b"", type=Alarm), record.value
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            progress.print(f"Offset {record.offset} of Kafka partition {record.partition} is not an alarm: {error}")


def show_alarm(alarm: Alarm) -> None:
    sensors = ", ".join(map(_describe, alarm.sensors[:_SENSORS_SHOWN]))
    line = f"{alarm.time}  {alarm.state:<6}  {alarm.kind:<7}  {alarm.partition}  score {alarm.score:.1f}  {sensors}"
    # A name may hold a terminal's control characters.
    results.print(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", line), style=_COLOURS[alarm.state])


def _describe(sensor: Suspect) -> str:
    value = "missing" if sensor.value is None else f"{sensor.value:.4g}"
    return f"{sensor.name} {value}" + ("" if sensor.expected is None else f" (expected {sensor.expected:.4g})")
