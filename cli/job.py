"""The options of the commands that start a job."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.messages import Format, Names, message_settings
from plantwatch.cli.options import Brokers, Config, Device, KafkaConfig, load_settings
from plantwatch.errors import InputError

if TYPE_CHECKING:
    from plantwatch.flink_jobs.launch import Launch
    from plantwatch.flink_jobs.origin import Start

_RUN_FLAGS = ("topic", "alarm_topic", "score_topic", "parallelism", "lateness", "delivery", "device")


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    brokers: Brokers
    kafka_config: KafkaConfig = None
    topic: Annotated[
        str | None, typer.Option(help="Of readings: a name, several with commas, or 'plant.*'. By default `readings`.")
    ] = None
    alarm_topic: Annotated[str | None, typer.Option(help="By default `alarms`.")] = None
    score_topic: Annotated[str | None, typer.Option(help="Also publish each partition's score at each tick.")] = None
    format: Format = None
    names: Names = None
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="earliest|latest|TIME", help="Where to start when there is no checkpoint."),
    ] = None
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Go on from the last tick that the alarm topic's stopped job scored.")
    ] = False
    parallelism: Annotated[int | None, typer.Option(help="Flink's subtasks. By default 1.")] = None
    lateness: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long a tick waits for a reading. By default 5s.")
    ] = None
    delivery: Annotated[
        str | None, typer.Option(metavar="at-least-once|exactly-once", help="By default at least once.")
    ] = None
    device: Device = None
    flink: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="One of Flink's own settings. Repeatable.")
    ] = None
    config: Config = None

    def launch(self, bundle: Path, until_end: bool = False, **more: object) -> "Launch":
        from msgspec.structs import replace

        from plantwatch.broker.client import Kafka
        from plantwatch.flink_jobs.job import RunSettings
        from plantwatch.flink_jobs.launch import Launch

        flags = {name: getattr(self, name) for name in _RUN_FLAGS}
        settings = load_settings(RunSettings, self.config, "run", **flags, **more)
        if not all("=" in setting for setting in self.flink or ()):
            raise InputError("A setting after -D has no value: write it as -D NAME=VALUE.")
        settings = replace(settings, flink=settings.flink | dict(each.split("=", 1) for each in self.flink or ()))
        messages = message_settings(self.config, self.format, self.names)
        return Launch(bundle, Kafka(self.brokers, self.kafka_config), settings, messages, self._start(), until_end)

    def _start(self) -> "Start | None":
        from plantwatch.ingest.times import parse_time

        if self.take_over and self.start:
            raise InputError("--take-over and --from both say where to start: give one.")
        if self.start is None:
            return "take-over" if self.take_over else None
        return (
            "earliest" if self.start == "earliest" else "latest" if self.start == "latest" else parse_time(self.start)
        )
