"""The paper's system test, from Kafka to alarms: plantwatch and the literal job on one topic, in one run.

    python benchmarks/throughput.py [--sensors 1000] [--readings 30000000]

Start-up is left out of both rates. Run it on an otherwise idle machine.
"""

import sys
import tempfile
import time
from pathlib import Path

import orjson
import typer

from plantwatch.broker.client import Kafka
from plantwatch.broker.local import local_broker
from plantwatch.broker.tether import tethered
from plantwatch.detector.settings import TrainSettings
from plantwatch.flink_jobs.job import RunSettings
from plantwatch.flink_jobs.local import local_job
from plantwatch.generator.files import write_history
from plantwatch.generator.sender import open_topic, send_readings
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.history import read_history
from plantwatch.partitioner.partitions import Partition
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle

TOPIC = "readings"
HISTORY_TICKS = 1_500
LITERAL_SECONDS = 60


def train(sensors, model, seed, folder):
    """Briefly: how well a network is trained does not change its speed."""
    past = simulate(SimulationSettings(sensors=sensors, ticks=HISTORY_TICKS, seed=seed))
    write_history(past, folder / "history.parquet", long=False)
    partitions = [Partition(f"unit-{number}", unit, None) for number, unit in enumerate(past.plant.units)]
    settings = TrainSettings(model=model, window=100, steps=20)
    train_bundle(plan_training(read_history(folder / "history.parquet"), settings, partitions)).save(folder / "bundle")
    return past.settings.end, len(partitions)


def plantwatch_rate(folder, kafka, parallelism, readings, ticks):
    """Over the readings that were still unread a third of the way in, up to the last one's tick being scored."""
    began = ended = None
    settings = RunSettings(topic=TOPIC, parallelism=parallelism)
    with local_job(folder / "bundle", kafka, settings, folder / "state", until_end=True) as job:
        for _ in job.follow():
            if not began and job.counts.readings >= readings / 3:
                began, read_before = min(status.time for status in job.shards.values()), job.counts.readings
            if not ended and job.counts.ticks == ticks:
                ended = max(status.time for status in job.shards.values())
    if not ended or ended == began:
        sys.exit(f"No rate: {job.counts.ticks:,} of {ticks:,} ticks were scored, or --readings is too few.")
    return (readings - read_before) / (ended - began) * 1000


def literal_rate(folder, kafka):
    """Over the last two thirds of a minute."""
    kafka.create_topic("literal")
    script, log, reports = Path(__file__).with_name("literal_job.py"), folder / "literal.log", []
    with tethered([sys.executable, script, folder / "bundle", kafka.brokers, TOPIC, "literal"], log) as process:
        for records in kafka.read("literal"):
            reports += [message for record in records if "readings" in (message := orjson.loads(record.value))]
            if process.poll() is not None:
                sys.exit(log.read_text())
            if reports and time.time() > reports[0]["time"] + LITERAL_SECONDS:
                break
    first, last = reports[len(reports) // 3], reports[-1]
    return (last["readings"] - first["readings"]) / (last["time"] - first["time"])


def main(sensors: int = 1000, readings: int = 30_000_000, model: str = "egad", parallelism: int = 1, seed: int = 7):
    ticks = readings // sensors
    with tempfile.TemporaryDirectory() as scratch, local_broker(Path(scratch, "kafka")) as brokers:
        folder, kafka = Path(scratch), Kafka(brokers)
        start, partitions = train(sensors, model, seed, folder)
        live = simulate(SimulationSettings(sensors=sensors, ticks=ticks, seed=seed, start=start))
        open_topic(kafka, TOPIC)
        began = time.monotonic()
        sent = send_readings(kafka, TOPIC, live.readings(), live.plant.names, live.plant.locations)
        print(f"{sensors:,} sensors in {partitions} partitions, {model}, {sent:,} readings")
        print(f"generator    {sent / (time.monotonic() - began):>12,.0f} readings/s", flush=True)
        ours = plantwatch_rate(folder, kafka, parallelism, sent, ticks * partitions)
        print(f"plantwatch   {ours:>12,.0f} readings/s", flush=True)
        literal = literal_rate(folder, kafka)
        print(f"literal job  {literal:>12,.0f} readings/s")
        print(f"ratio        {ours / literal:>12.1f}")


if __name__ == "__main__":
    typer.run(main)
