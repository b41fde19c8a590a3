"""`plantwatch run`: watch a topic."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.options import Brokers, BundlePath, Config, Device, load_settings, progress, results

if TYPE_CHECKING:
    from plantwatch.flink_jobs.origin import Start
    from plantwatch.flink_jobs.reports import Counts

_PROGRESS_SECONDS = 10


def run(
    bundle: BundlePath,
    brokers: Brokers,
    topic: Annotated[str | None, typer.Option(help="The topic of readings. By default `readings`.")] = None,
    alarm_topic: Annotated[str | None, typer.Option(help="By default `alarms`.")] = None,
    parallelism: Annotated[int | None, typer.Option(help="Flink's subtasks. By default 1.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For checkpoints. By default in your user's state folder.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="earliest|latest|TIME", help="Where to start when there is no checkpoint."),
    ] = None,
    until_end: Annotated[bool, typer.Option("--until-end", help="Stop at the topic's present end.")] = False,
    lateness: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long a tick waits for a reading. By default 5s.")
    ] = None,
    device: Device = None,
    config: Config = None,
) -> None:
    """Score a topic of readings on Flink, and publish alarms, until Ctrl-C."""
    from plantwatch.broker.client import Kafka
    from plantwatch.flink_jobs.job import RunSettings
    from plantwatch.flink_jobs.local import local_job

    flags = {"topic": topic, "alarm_topic": alarm_topic, "parallelism": parallelism, "lateness": lateness}
    settings = load_settings(RunSettings, config, "run", device=device, **flags)
    with local_job(bundle, Kafka(brokers), settings, state, _parse_start(start), until_end) as job:
        ignored = ", so --from does not apply" if job.resumed and start else ""
        verb = "Resuming from" if job.resumed else "Starting Flink, with its state in"
        progress.print(f"{verb} {job.state.path}{ignored}")
        shown, shown_at = None, time.monotonic() - _PROGRESS_SECONDS
        with suppress(KeyboardInterrupt):
            for _ in job.follow():
                if job.board.shards and job.board.counts != shown and time.monotonic() > shown_at + _PROGRESS_SECONDS:
                    shown, shown_at = job.board.counts, time.monotonic()
                    progress.print(_describe(shown))
        progress.print("Saving the state")
    results.print(_describe(job.board.counts))
    if job.board.counts.dead_letters:
        results.print(f"The topic {settings.dead_letter_topic} has the dead letters, each with its reason.")


def _parse_start(text: str | None) -> "Start | None":
    from plantwatch.ingest.times import parse_time

    if text is None:
        return None
    return "earliest" if text == "earliest" else "latest" if text == "latest" else parse_time(text)


def _describe(counts: "Counts") -> str:
    return (
        f"Readings {counts.readings:,}, late {counts.late:,}, of unknown sensors {counts.unknown:,}, "
        f"dead letters {counts.dead_letters:,}, ticks of partitions {counts.ticks:,}"
    )
