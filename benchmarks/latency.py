"""From a tick's readings being due to its alarms reaching a consumer, at 1 Hz in real time.

    python benchmarks/latency.py [--sensors 10000] [--seconds 120]

Each tick is sent in one burst, and the time that takes counts. Run it on an otherwise idle machine.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import typer
from plants import PERIOD, CopiedPlant, gathered

from plantwatch.alarms.ledger import read_alarm
from plantwatch.broker.client import Kafka
from plantwatch.broker.local import local_broker
from plantwatch.flink_jobs.job import RunSettings
from plantwatch.flink_jobs.launch import Launch
from plantwatch.flink_jobs.local import local_job
from plantwatch.generator.pacing import at_speed
from plantwatch.ingest.times import parse_time

WARM_UP = 110


def with_spikes(ticks, random):
    """One sensor a tick, for an alarm's messages in every second."""
    for tick in ticks:
        tick["value"][random.integers(len(tick))] += 50
        yield tick


def main(sensors: int = 10_000, seconds: int = 120, model: str = "egad"):
    with tempfile.TemporaryDirectory() as scratch, local_broker(Path(scratch, "kafka")) as brokers:
        plant, kafka, settings = CopiedPlant(sensors, model, Path(scratch)), Kafka(brokers), RunSettings()
        ticks, first = plant.ticks(WARM_UP + seconds), plant.start + WARM_UP * PERIOD
        plant.send(kafka, gathered(islice(ticks, WARM_UP)))
        with local_job(Launch(plant.bundle, kafka, settings, start="earliest"), Path(scratch, "state")) as job:
            following = job.follow()
            while job.board.counts.ticks < WARM_UP * len(plant.partitions):
                next(following)
            batches, seen = kafka.read(settings.alarm_topic), []
            with ThreadPoolExecutor() as pool:
                paced = at_speed(with_spikes(ticks, np.random.default_rng(0)), 1, first)
                sending = pool.submit(plant.send, kafka, timed(paced, starts := []))
                for records in batches:
                    seen += [(time.monotonic(), parse_time(read_alarm(record.value).time)) for record in records]
                    if sending.done() and not records:
                        break
            sending.result()
            (began,) = starts
            while job.board.counts.ticks < (WARM_UP + seconds) * len(plant.partitions):
                next(following)
    latencies = np.array([1000 * (moment - began) - (tick - first) for moment, tick in seen if tick >= first])
    p50, p99, most = np.percentile(latencies, [50, 99, 100])
    fifths = ", ".join(f"{np.median(fifth):.0f}" for fifth in np.array_split(latencies, 5))
    print(f"{sensors:,} sensors for {seconds} s, every tick scored, {len(latencies):,} alarm messages")
    print(f"p50 {p50:.0f} ms, p99 {p99:.0f} ms, most {most:.0f} ms; the median of each fifth of the run: {fifths} ms")


def timed(chunks, starts):
    """Notes the moment at which the first is asked for, from which the others are due."""
    starts.append(time.monotonic())
    yield from chunks


if __name__ == "__main__":
    typer.run(main)
