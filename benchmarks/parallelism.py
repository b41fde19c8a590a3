"""The paper's test of parallelism: the same alarms at 1, 2, 4 and 8, and how evenly the subtasks are loaded.

python benchmarks/parallelism.py [--sensors 10000]
"""

import re
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import typer
from plants import TOPIC, CopiedPlant, gathered

from plantwatch.alarms.ledger import read_alarm
from plantwatch.broker.client import Kafka
from plantwatch.broker.local import free_port, local_broker
from plantwatch.flink_jobs.job import RunSettings
from plantwatch.flink_jobs.launch import Launch
from plantwatch.flink_jobs.local import local_job

TICKS = 300


def subtask_loads(port, total):
    """The ticks that each has scored, from Flink's own metrics."""
    while True:
        page = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode()
        loads = [round(float(load)) for load in re.findall(r"^flink_\w+_plantwatch_ticks\{.*\} (\S+)$", page, re.M)]
        if sum(loads) == total:
            return loads
        time.sleep(0.5)


def main(sensors: int = 10_000):
    with tempfile.TemporaryDirectory() as scratch, local_broker(Path(scratch, "kafka")) as brokers:
        plant, kafka, first = CopiedPlant(sensors, "egad", Path(scratch)), Kafka(brokers), None
        kafka.create_topic(TOPIC, 8)
        plant.send(kafka, gathered(plant.ticks(TICKS, faults=10)))
        for parallelism in (1, 2, 4, 8):
            settings = RunSettings(
                alarm_topic=f"alarms-{parallelism}", parallelism=parallelism, metrics_port=free_port()
            )
            with local_job(
                Launch(plant.bundle, kafka, settings, until_end=True), Path(scratch, f"{parallelism}")
            ) as job:
                list(job.follow())
                loads = subtask_loads(settings.metrics_port, TICKS * len(plant.partitions))
            published = (record for batch in kafka.read(settings.alarm_topic, until_end=True) for record in batch)
            steps = sorted(
                (alarm.id, alarm.time, alarm.state) for alarm in map(read_alarm, (r.value for r in published))
            )
            first = first or steps
            verdict = "the same" if steps == first else "NOT the same"
            print(
                f"parallelism {parallelism}: {len(steps)} alarm messages, {verdict}; subtasks' ticks {loads}",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
