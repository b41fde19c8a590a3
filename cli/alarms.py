"""`plantwatch alarms`: read the alarm topic."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Any

import msgspec
import typer

from plantwatch.alarms.incidents import incident_ids
from plantwatch.alarms.ledger import open_alarms, read_alarm
from plantwatch.alarms.message import Alarm, Kind, Suspect
from plantwatch.cli.groups import with_options
from plantwatch.cli.options import AlarmTopic, Brokers, KafkaConfig, progress, results
from plantwatch.ingest.times import parse_time

_COLOURS = {"open": "bold red", "update": "yellow", "closed": "green"}
_SHOWN = 3  # sensors of an alarm, and alarms of an incident
_GATHER_SECONDS = 0.5  # for the alarms of one incident to come from all shards


@dataclass(frozen=True, kw_only=True)
class Filters:
    kind: Annotated[Kind | None, typer.Option(help="Only this kind.")] = None
    partition: Annotated[str, typer.Option(metavar="PATTERN", help="Only these partitions or locations.")] = "*"
    sensor: Annotated[str | None, typer.Option(metavar="PATTERN", help="Only alarms that name such a sensor.")] = None
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only from this time on.")] = None

    def admit(self, alarm: Alarm) -> bool:
        return (
            self.kind in (None, alarm.kind)
            and any(_matches(name, self.partition) for name in (alarm.partition, alarm.location or ""))
            and (self.sensor is None or any(_matches(suspect.name, self.sensor) for suspect in alarm.sensors))
            and (self.since is None or parse_time(alarm.time) >= parse_time(self.since))
        )


@with_options
def alarms(
    brokers: Brokers,
    alarm_topic: AlarmTopic = "alarms",
    as_json: Annotated[bool, typer.Option("--json", help="One message a line, for pipes.")] = False,
    until_end: Annotated[bool, typer.Option("--until-end", help="Stop at the topic's present end.")] = False,
    only_open: Annotated[bool, typer.Option("--open", help="List what is open now, and stop.")] = False,
    kafka_config: KafkaConfig = None,
    *,
    options: Filters,
) -> None:
    """Print the alarms on a topic from its beginning, and follow it until Ctrl-C."""
    from plantwatch.broker.client import Kafka

    starts: dict[str, Alarm] = {}
    with suppress(KeyboardInterrupt):
        batches = Kafka(brokers, kafka_config).read(alarm_topic, until_end=until_end or only_open)
        for batch in _gathered(batches, float("inf") if until_end or only_open else _GATHER_SECONDS):
            starts |= {alarm.started: alarm for alarm in batch}
            incidents = incident_ids(starts.values())
            chosen = list(filter(options.admit, open_alarms(batch) if only_open else batch))
            if as_json:
                for alarm in chosen:
                    typer.echo(msgspec.json.encode(msgspec.to_builtins(alarm) | {"incident": incidents[alarm.started]}))
            else:
                show_incidents(chosen, incidents)


def decode_alarms(records: Iterable[Any]) -> Iterator[Alarm]:
    for record in records:
        if alarm := read_alarm(record.value):
            yield alarm
        else:
            progress.print(f"Offset {record.offset} of Kafka partition {record.partition} is not an alarm.")


def show_incidents(alarms: Iterable[Alarm], incidents: dict[str, str]) -> None:
    """An incident's alarms that take the same step are one entry, with the highest scores below it."""
    steps, taken = defaultdict(list), Counter[tuple[str, str]]()
    distinct = {(alarm.id, alarm.state, alarm.time): alarm for alarm in alarms}.values()
    for alarm in sorted(distinct, key=lambda alarm: parse_time(alarm.time)):
        taken[alarm.id, alarm.state] += 1
        steps[incidents[alarm.started], alarm.state, taken[alarm.id, alarm.state]].append(alarm)
    for (incident, state, _), step in steps.items():
        latest = sorted(step, key=lambda alarm: -alarm.score)
        if len(latest) > 1:
            kinds, partitions = sorted({alarm.kind for alarm in latest}), {alarm.partition for alarm in latest}
            count = f"{len(latest):,} alarms ({', '.join(kinds)}) in {len(partitions):,} of the partitions"
            results.print(f"{step[0].time}  {state:<6}  incident {incident}: {count}", style=_COLOURS[state])
        for alarm in latest[:_SHOWN]:
            show_alarm(alarm, indent="  " * (len(latest) > 1))


def show_alarm(alarm: Alarm, indent: str = "") -> None:
    sensors = ", ".join(map(_describe, alarm.sensors[:_SHOWN]))
    line = f"{alarm.time}  {alarm.state:<6}  {alarm.kind:<7}  {alarm.partition}  score {alarm.score:.1f}  {sensors}"
    results.print(indent + line.replace("\n", " "), style=_COLOURS[alarm.state])


def _gathered(batches: Iterable[list[Any]], seconds: float) -> Iterator[list[Alarm]]:
    gathered: list[Alarm] = []
    for records in batches:
        if not gathered:
            due = time.monotonic() + seconds
        gathered += decode_alarms(records)
        if gathered and time.monotonic() > due:
            yield gathered
            gathered = []
    yield gathered


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _describe(sensor: Suspect) -> str:
    value = "missing" if sensor.value is None else f"{sensor.value:.4g}"
    return f"{sensor.name} {value}" + ("" if sensor.expected is None else f" (expected {sensor.expected:.4g})")
