"""`plantwatch run`: watch a topic."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.job import JobOptions
from plantwatch.cli.options import BundlePath, progress, results

if TYPE_CHECKING:
    from plantwatch.flink_jobs.reports import Counts

_PROGRESS_SECONDS = 10


@with_options
def run(
    bundle: BundlePath,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For checkpoints. By default in your user's state folder.")
    ] = None,
    until_end: Annotated[bool, typer.Option("--until-end", help="Stop at the topic's present end.")] = False,
    metrics_port: Annotated[int | None, typer.Option(help="Serve metrics to Prometheus, on loopback.")] = None,
    *,
    options: JobOptions,
) -> None:
    """Score a topic of readings on Flink, and publish alarms, until Ctrl-C."""
    from plantwatch.flink_jobs.local import local_job

    with local_job(options.launch(bundle, until_end, metrics_port=metrics_port), state) as job:
        ignored = ", so --from does not apply" if job.resumed and options.start else ""
        verb = "Resuming from" if job.resumed else "Starting Flink, with its state in"
        progress.print(f"{verb} {job.state.path}{ignored}")
        if not (job.resumed or until_end or options.start or options.take_over):
            progress.print("Alarms are raised from now on: `--from earliest` also scores what the topic holds")
        shown, shown_at = None, time.monotonic() - _PROGRESS_SECONDS
        with suppress(KeyboardInterrupt):
            for _ in job.follow():
                if job.board.shards and job.board.counts != shown and time.monotonic() > shown_at + _PROGRESS_SECONDS:
                    shown, shown_at = job.board.counts, time.monotonic()
                    progress.print(describe_counts(shown))
        progress.print("Saving the state")
    results.print(describe_counts(job.board.counts))
    if job.board.counts.dead_letters:
        results.print(f"The topic {job.job.settings.dead_letter_topic} has the dead letters, each with its reason.")


def describe_counts(counts: "Counts") -> str:
    lost = f", lost to retention {counts.lost:,}" if counts.lost else ""
    return (
        f"Readings {counts.readings:,}, late {counts.late:,}, of unknown sensors {counts.unknown:,}, "
        f"dead letters {counts.dead_letters:,}{lost}, ticks of all partitions {counts.ticks:,}, "
        f"open alarms {counts.open_alarms:,}"
    )
