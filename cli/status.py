"""`plantwatch status`: whether the job is watching."""

from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from plantwatch.cli.options import AlarmTopic, Brokers, KafkaConfig, results
from plantwatch.cli.run import describe_counts
from plantwatch.errors import PlantwatchError

if TYPE_CHECKING:
    from plantwatch.operations.status import Report


def status(
    brokers: Brokers,
    alarm_topic: AlarmTopic = "alarms",
    max_lag: Annotated[str, typer.Option(metavar="DURATION", help="Further behind than this is a problem.")] = "1m",
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object, for monitors.")] = False,
    kafka_config: KafkaConfig = None,
) -> None:
    """Say from Kafka alone how the job is. Exits with 1 if it is down, far behind or blind to many sensors."""
    from plantwatch.broker.client import Kafka
    from plantwatch.ingest.times import parse_duration
    from plantwatch.operations.status import read_status

    report = read_status(Kafka(brokers, kafka_config), alarm_topic, parse_duration(max_lag))
    if report is None:
        raise PlantwatchError(f"No job has reported for {alarm_topic!r}: start one, or check --alarm-topic.")
    if as_json:
        typer.echo(msgspec.json.encode(report))
    else:
        _show(report)
    raise typer.Exit(1 if report.problems else 0)


def _show(report: "Report") -> None:
    results.print(" ".join(report.problems) or "Healthy.", style="bold red" if report.problems else "bold green")
    rows = {
        "Job": f"{'alive' if report.alive else 'not running'}, last heard at {report.heard}",
        "Bundle": f"{report.bundle} on {report.device}",
        "Topic": f"{report.topic}, {report.behind_seconds:,.1f} s behind, about {report.unread:,} messages unread",
        "Scored": f"{report.scored_sensors:,} of {report.sensors:,} sensors, until {report.scored_until or 'no tick'}",
        "Open alarms": f"{report.counts.open_alarms:,}",
        "Counts": describe_counts(report.counts),
    }
    for title, some, advice in (
        ("Warming up", report.warming_up, ""),
        ("Silent", report.silent, ""),
        ("Drifted", report.drifted, ": train again, unless a fault explains it"),
    ):
        if some.count:
            more = f" and {some.count - len(some.names):,} more" if some.count > len(some.names) else ""
            rows[title] = f"{', '.join(some.names)}{more}{advice}"
    for title, text in rows.items():
        results.print(f"{title:<13}{text}")
