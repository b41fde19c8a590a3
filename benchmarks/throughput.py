"""The paper's system test, from Kafka to alarms: plantwatch and its peers on one topic, in one run.

    python benchmarks/throughput.py [--sensors 1000] [--model egad] [--peers literal_job,quix_streams,...]

Start-up is left out of every rate. Run it on an otherwise idle machine. Quix Streams comes with the `benchmarks` extra.
Each peer is a script that takes a bundle, brokers and two topics, and publishes its count of readings with the time.
"""

import sys
import tempfile
import time
from pathlib import Path

import orjson
import psutil
import typer
from plants import TOPIC, CopiedPlant, gathered

from plantwatch.broker.client import Kafka
from plantwatch.broker.local import local_broker
from plantwatch.broker.tether import tethered
from plantwatch.flink_jobs.job import RunSettings
from plantwatch.flink_jobs.launch import Launch
from plantwatch.flink_jobs.local import local_job

PEER_SECONDS = 30
PEERS = "literal_job,quix_streams,consumer_loop,ceiling"


def plantwatch_rate(folder, kafka, parallelism, readings, ticks):
    """Over the readings that were still unread a third of the way in, up to the last one's tick being scored."""
    began = ended = None
    settings = RunSettings(topic=TOPIC, parallelism=parallelism)
    with local_job(Launch(folder / "bundle", kafka, settings, until_end=True), folder / "state") as job:
        for _ in job.follow():
            if not began and job.board.counts.readings >= readings / 3:
                began, read_before = min(status.time for status in job.board.shards.values()), job.board.counts.readings
                cpu_before, _ = usage(job)
            if not ended and job.board.counts.ticks == ticks:
                ended = max(status.time for status in job.board.shards.values())
                cpu, memory = usage(job)
    if not ended or ended == began:
        sys.exit(f"No rate: {job.board.counts.ticks:,} of {ticks:,} ticks were scored, or --readings is too few.")
    rate = (readings - read_before) / (ended - began) * 1000
    stored = sum(file.stat().st_size for file in job.state.latest().iterdir())
    print(
        f"{'plantwatch':<14}{rate:>12,.0f} readings/s, {(cpu - cpu_before) / (readings - read_before) * 1e6:.2f} µs of "
        f"CPU a reading, {memory / 1e9:.1f} GB resident, {stored / 1e6:.1f} MB of state",
        flush=True,
    )
    return rate


def peer_rate(peer, folder, kafka, readings):
    """Over the last two thirds of what it reads in its time."""
    kafka.create_topic(peer)
    script, log, reports = Path(__file__).parent / "peers" / f"{peer}.py", folder / f"{peer}.log", []
    with tethered([sys.executable, script, folder / "bundle", kafka.brokers, TOPIC, peer], log) as process:
        for records in kafka.read(peer):
            reports += [message for record in records if "readings" in (message := orjson.loads(record.value))]
            if process.poll() is not None:
                sys.exit(log.read_text())
            if reports and (time.time() > reports[0]["time"] + PEER_SECONDS or reports[-1]["readings"] == readings):
                break
    first, last = reports[len(reports) // 3], reports[-1]
    return (last["readings"] - first["readings"]) / (last["time"] - first["time"])


def main(
    sensors: int = 1000,
    readings: int = 30_000_000,
    model: str = "egad",
    peers: str = PEERS,
    parallelism: int = 1,
):
    ticks = readings // sensors
    with tempfile.TemporaryDirectory() as scratch, local_broker(Path(scratch, "kafka")) as brokers:
        folder, kafka = Path(scratch), Kafka(brokers)
        plant = CopiedPlant(sensors, model, folder)
        partitions, began = len(plant.partitions), time.monotonic()
        sent = plant.send(kafka, gathered(plant.ticks(ticks)))
        print(f"{sensors:,} sensors in {partitions} partitions, {model}, {sent:,} readings")
        print(f"{'generator':<14}{sent / (time.monotonic() - began):>12,.0f} readings/s", flush=True)
        ours = plantwatch_rate(folder, kafka, parallelism, sent, ticks * partitions)
        for peer in filter(None, peers.split(",")):
            rate = peer_rate(peer, folder, kafka, sent)
            print(f"{peer:<14}{rate:>12,.0f} readings/s, plantwatch is {ours / rate:.1f} times that", flush=True)


def usage(job):
    """The CPU seconds and the resident bytes of the job's processes."""
    family = psutil.Process(job.process.pid).children(recursive=True)
    return sum(sum(member.cpu_times()[:2]) for member in family), sum(member.memory_info().rss for member in family)


if __name__ == "__main__":
    typer.run(main)
