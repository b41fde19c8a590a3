"""A job under steady load, killed at random: its memory, its checkpoints, and its alarms against the detector's own.

    python benchmarks/soak.py --rate 300000 [--minutes 30]

Give half the rate that throughput.py reports. Each kill takes a Python worker, the JVM or the whole job.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import typer
from plants import SENSORS, TOPIC, CopiedPlant, gathered

from plantwatch.alarms.ledger import read_alarm
from plantwatch.broker.client import Kafka
from plantwatch.broker.local import local_broker
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.monitor import Monitor
from plantwatch.errors import PlantwatchError
from plantwatch.flink_jobs.job import RunSettings
from plantwatch.flink_jobs.launch import Launch
from plantwatch.flink_jobs.local import local_job
from plantwatch.generator.pacing import at_rate
from plantwatch.ingest.ticks import WideTable

FAULTS = 500
KILL_SECONDS = (120, 240)
RETENTION = {"retention.bytes": str(15 * 2**30), "segment.bytes": str(2**29)}


def watch(job, is_done, random):
    """Until it is done or has died."""
    kill_at, shown_at = time.monotonic() + random.uniform(*KILL_SECONDS), time.monotonic()
    for _ in job.follow():
        if is_done(job.board.counts.ticks):
            return True
        with suppress(psutil.Error, OSError):  # a process or a checkpoint may be gone by now
            if time.monotonic() > shown_at + 60 and (latest := job.state.latest()):
                shown_at, stored = time.monotonic(), sum(file.stat().st_size for file in latest.iterdir())
                memory = sum(member.memory_info().rss for member in family(job))
                print(
                    f"{job.board.counts.readings:,} readings, {memory / 1e9:.2f} GB, checkpoint {stored / 1e6:.1f} MB"
                )
            if time.monotonic() > kill_at:
                kill_at, victim = (
                    time.monotonic() + random.uniform(*KILL_SECONDS),
                    random.choice(["beam_boot", "java", ""]),
                )
                print(f"Killing {victim or 'everything'}", flush=True)
                for member in [member for member in family(job) if victim in " ".join(member.cmdline())]:
                    member.kill()
    return False


def family(job):
    return psutil.Process(job.process.pid).children(recursive=True)


def expected_alarms(plant, ticks):
    monitor = Monitor(Bundle.load(plant.bundle))
    table, slots = WideTable(monitor.grid), np.array([*map(monitor.grid.slots().get, plant.names)])
    for readings in gathered(plant.ticks(ticks, FAULTS)):
        readings["sensor"] = slots[readings["sensor"]]
        for run in table.extend(readings):
            yield from (alarm for _, detection in monitor.step(run) for alarm in detection.alarms)


def main(rate: float = typer.Option(), minutes: float = 30):
    ticks, random = round(60 * minutes * rate / SENSORS), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch, local_broker(Path(scratch, "kafka")) as brokers:
        plant, kafka, settings = CopiedPlant(SENSORS, "egad", Path(scratch)), Kafka(brokers), RunSettings()
        kafka.create_topic(TOPIC, 1, **RETENTION)
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(plant.send, kafka, at_rate(gathered(plant.ticks(ticks, FAULTS)), rate))
            done = False
            while not done:
                launch = Launch(plant.bundle, kafka, settings, start="earliest")
                with local_job(launch, Path(scratch, "state")) as job, suppress(PlantwatchError):
                    done = watch(job, lambda scored: scored == ticks * len(plant.partitions), random)
            sending.result()
        batches = kafka.read(settings.alarm_topic, until_end=True)
        published = {(a.id, a.time, a.state) for batch in batches for a in (read_alarm(r.value) for r in batch)}
        expected = {(alarm.id, alarm.time, alarm.state) for alarm in expected_alarms(plant, ticks)}
    print(f"{len(expected):,} alarm messages: {len(expected - published)} lost, {len(published - expected)} invented")


if __name__ == "__main__":
    typer.run(main)
