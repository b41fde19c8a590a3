"""`plantwatch generate`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from plantwatch.cli.options import KafkaConfig, Topic, load_settings, results
from plantwatch.cli.progress import progress_bar
from plantwatch.cli.replay import Append, describe_span
from plantwatch.errors import InputError
from plantwatch.ingest.times import parse_duration, parse_time


def generate(
    sensors: Annotated[int | None, typer.Option(help="How many; at least 3.")] = None,
    ticks: Annotated[int | None, typer.Option(help="How long the stretch is.")] = None,
    seed: Annotated[int | None, typer.Option(help="With --sensors, it picks the plant.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="By default a fixed past date, or now with --rate.")
    ] = None,
    period: Annotated[str | None, typer.Option(metavar="DURATION", help="Between ticks. By default, a minute.")] = None,
    reporting: Annotated[
        str | None, typer.Option(metavar="every-tick|mixed|on-change", help="When a sensor sends a reading.")
    ] = None,
    faults: Annotated[int | None, typer.Option(help="How many to plant. By default, none.")] = None,
    truth: Annotated[Path | None, typer.Option(help="Write the faults here, as JSON lines.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write a history: a .parquet or .csv file.")] = None,
    long: Annotated[
        bool | None, typer.Option("--long/--wide", help="A row for each reading, with locations, or for each tick.")
    ] = None,
    brokers: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Send to Kafka instead.")] = None,
    topic: Topic = "readings",
    rate: Annotated[float | None, typer.Option(help="Readings a second. By default, flat out.")] = None,
    append: Append = False,
    kafka_config: KafkaConfig = None,
) -> None:
    """Simulate a plant, with faults if asked, into a history file or a Kafka topic."""
    if (out is None) == (brokers is None):
        raise InputError("Say where the readings go: give either --out FILE or --brokers HOST:PORT.")
    if out and (rate is not None or append):
        raise InputError("--rate and --append are for a topic: leave them out, or give --brokers instead of --out.")
    if brokers and long is not None:
        raise InputError("--long and --wide are for a file: leave them out, or give --out instead of --brokers.")
    if out and truth and out.resolve() == truth.resolve():
        raise InputError("--out and --truth name the same file: give each its own.")

    from plantwatch.broker.client import Kafka
    from plantwatch.generator.faults import write_truth
    from plantwatch.generator.files import write_history
    from plantwatch.generator.pacing import at_rate
    from plantwatch.generator.sender import open_topic, send_readings
    from plantwatch.generator.simulation import SimulationSettings, simulate

    settings = load_settings(
        SimulationSettings,
        None,
        "generate",
        sensors=sensors,
        ticks=ticks,
        seed=seed,
        start=parse_time(start) if start else time.time_ns() // 10**6 if rate else None,
        period=parse_duration(period) if period else None,
        faults=faults,
        reporting=reporting,
    )
    simulation = simulate(settings)
    first, last = settings.first_tick, settings.end - settings.period
    span = f"{describe_span(settings.sensors, first, last)}, faults: {settings.faults}"
    if out:
        with progress_bar("Simulating", first, last) as advance:
            write_history(simulation, out, long, advance)
        if truth:
            write_truth(simulation.faults, truth)
        results.print(f"Wrote {settings.ticks:,} ticks to {out}: {span}.")
    elif brokers:
        kafka, plant = Kafka(brokers, kafka_config), simulation.plant
        chunks = simulation.readings() if rate is None else at_rate(simulation.readings(), rate)
        open_topic(kafka, topic, append)
        if truth:  # before the readings, so that it can be read beside a live stream
            write_truth(simulation.faults, truth)
        with progress_bar("Sending", first, last) as advance:
            sent = send_readings(kafka, topic, chunks, plant.names, plant.locations, advance)
        results.print(f"Sent {sent:,} readings to {topic}: {span}.")
