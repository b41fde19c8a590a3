"""`plantwatch inspect`: what is understood of a file or a topic."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.messages import Format, Names, message_settings
from plantwatch.cli.options import KafkaConfig, Topic, results
from plantwatch.errors import InputError

if TYPE_CHECKING:
    from plantwatch.broker.client import Kafka
    from plantwatch.detector.bundle import Bundle
    from plantwatch.ingest.history import History
    from plantwatch.ingest.messages import MessageSettings
    from plantwatch.operations.inspection import Comparison, Inspection, Sensor

SHOWN = 50


@with_options
def inspect(
    history: Annotated[Path | None, typer.Argument(metavar="HISTORY", help="A file, a folder or a pattern.")] = None,
    bundle: Annotated[
        Path | None, typer.Option("--bundle", metavar="BUNDLE", help="Compare with its training.")
    ] = None,
    brokers: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Inspect a topic instead.")] = None,
    topic: Topic = "readings",
    format: Format = None,
    names: Names = None,
    kafka_config: KafkaConfig = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object, with every sensor.")] = False,
    *,
    options: HistoryOptions,
) -> None:
    """Show what is understood of a history, or of a topic's newest messages."""
    if (history is None) == (brokers is None):
        raise InputError("Say what to inspect: give either a history, or --brokers HOST:PORT with --topic.")
    if history and (format or names):
        raise InputError("--format and --names are for a topic's messages: leave them out for a file.")
    if brokers and options != HistoryOptions(config=options.config):
        raise InputError("A file's options, such as --from or --timezone, do not apply to a topic: leave them out.")

    from plantwatch.detector.bundle import Bundle
    from plantwatch.operations.inspection import inspect_history

    trained = Bundle.load(bundle) if bundle else None
    if history:
        readings = options.read(history, show_notes=False)
    else:
        from plantwatch.broker.client import Kafka

        settings = message_settings(options.config, format, names)
        readings = _sample(Kafka(brokers or "", kafka_config), topic, settings, trained)
    inspection = inspect_history(readings, trained)
    if as_json:
        typer.echo(msgspec.json.encode(inspection))
        return
    _show(inspection)
    if inspection.comparison:
        _show_comparison(inspection.comparison)


def _sample(kafka: "Kafka", topic: str, settings: "MessageSettings", bundle: "Bundle | None") -> "History":
    import numpy as np

    from plantwatch.broker.feed import Feed
    from plantwatch.flink_jobs.sample import sample_feed
    from plantwatch.ingest.history import from_readings

    sample = sample_feed(Feed(kafka, topic), settings, bundle.grid.slots() if bundle else ())
    if not sample.messages:
        raise InputError(f"The topic {topic!r} holds no message: check --topic, or wait for the first.")
    if np.isnan(sample.readings["value"]).all():
        raise InputError(f"No message on {topic!r} has a value: check --format. {' '.join(sample.notes)}")
    return from_readings(sample.sensors, [sample.readings], f"{settings.format} messages", sample.notes)


def _show(inspection: "Inspection") -> None:
    from plantwatch.ingest.history.census import name_counts, name_some
    from plantwatch.ingest.times import format_duration

    sensors, period = inspection.sensors, inspection.period_ms
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(each.kind for each in sensors).most_common())
    gaps = [f"{before} to {after}" for before, after in inspection.gaps]
    _line("Format", inspection.format)
    _line("Span", f"{inspection.first} to {inspection.last}")
    _line("Period", format_duration(period) if period else "not known, as no sensor has two readings")
    _line("Ticks", f"{inspection.ticks:,}")
    _line("Gaps", f"{len(gaps):,}: {name_some(gaps, 3)}" if gaps else "none")
    _line("Sensors", f"{len(sensors):,}: {kinds}")
    if absurd := Counter({each.name: each.absurd for each in sensors if each.absurd}):
        _line("Absurd", f"taken as missing in training: {name_counts(absurd)}")
    for note in inspection.notes:
        _line("Note", note)
    _table(["Sensor", "Kind", "Readings", "Every", "Low", "Median", "High", "Missing"], list(map(_row, sensors)))


def _row(sensor: "Sensor") -> list[str]:
    from plantwatch.ingest.times import format_duration

    every = format_duration(sensor.interval_ms) if sensor.interval_ms else ""
    levels = ["" if level is None else f"{level:.5g}" for level in (sensor.low, sensor.level, sensor.high)]
    return [sensor.name, sensor.kind, f"{sensor.readings:,}", every, *levels, f"{sensor.missing:,}"]


def _show_comparison(comparison: "Comparison") -> None:
    from plantwatch.ingest.history.census import name_some
    from plantwatch.ingest.times import format_duration

    with_match_first = sorted(comparison.only_here.items(), key=lambda item: item[1] is None)
    only_here = [f"{name} (like {match})" if match else name for name, match in with_match_first]
    results.print()
    _line("Bundle", f"{comparison.bundle}, with ticks of {format_duration(comparison.period_ms)}")
    _line("In both", f"{comparison.matched:,}")
    for title, some in (("Only here", only_here), ("Only there", comparison.only_in_bundle)):
        _line(title, f"{len(some):,}: {name_some(some, SHOWN)}" if some else "none")
    _line("Unlike", f"{len({each.sensor for each in comparison.unlike}) or 'none'}")
    if rows := [[each.sensor, each.aspect, each.found, each.trained] for each in comparison.unlike]:
        _table(["Sensor", "Unlike in", "Here", "In training"], rows)


def _line(title: str, text: str) -> None:
    results.print(f"{title:<12}{text}")


def _table(header: list[str], rows: list[list[str]]) -> None:
    shown = [header, *rows[:SHOWN]]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    results.print()
    for row in shown:
        results.print("  ".join(map(str.ljust, row, widths)).rstrip())
    if len(rows) > SHOWN:
        results.print(f"... and {len(rows) - SHOWN:,} more, which --json lists")
