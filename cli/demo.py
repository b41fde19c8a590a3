"""`plantwatch demo`: everything, on this machine."""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from plantwatch.alarms.message import Alarm
from plantwatch.cli.alarms import decode_alarms, show_alarm
from plantwatch.cli.options import progress, results
from plantwatch.cli.train import train
from plantwatch.errors import PlantwatchError

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from plantwatch.broker.client import Kafka
    from plantwatch.flink_jobs.local import LocalJob
    from plantwatch.generator.simulation import Simulation
    from plantwatch.ingest.readings import Readings
    from plantwatch.partitioner.partitions import Partition

SENSORS, SEED = 300, 1
HISTORY_TICKS, TRAINING_STEPS = 6_000, 200
LIVE_TICKS, FAULTS, RATE = 2_400, 16, 40_000
REPORT = Path("plantwatch-demo.html")


def demo() -> None:
    """Simulate a plant, train on its history, then watch it on Kafka and Flink while faults strike."""
    from plantwatch import api
    from plantwatch.broker.client import Kafka
    from plantwatch.broker.jars import find_java, jar_folder
    from plantwatch.broker.local import local_broker
    from plantwatch.detector.bundle import Bundle
    from plantwatch.flink_jobs.job import RunSettings
    from plantwatch.flink_jobs.launch import Launch
    from plantwatch.flink_jobs.local import local_job
    from plantwatch.generator.faults import write_truth
    from plantwatch.generator.files import write_history
    from plantwatch.generator.simulation import SimulationSettings, simulate

    find_java()  # a missing tool is named now, not after the training
    jar_folder("broker")
    past = simulate(SimulationSettings(SENSORS, HISTORY_TICKS, SEED))
    live = simulate(SimulationSettings(SENSORS, LIVE_TICKS, SEED, start=past.settings.end, faults=FAULTS))
    with tempfile.TemporaryDirectory(prefix="plantwatch-demo-") as scratch:
        history, bundle = Path(scratch, "history.parquet"), Path(scratch, "bundle")
        _announce(f"Training on the history of a simulated plant with {SENSORS} sensors")
        write_history(past, history, long=True)
        train(history, bundle, steps=TRAINING_STEPS)
        partitions = Bundle.load(bundle).manifest.partitions
        _announce("Starting Kafka and Flink")
        with local_broker(Path(scratch, "kafka")) as brokers:
            kafka, settings = Kafka(brokers), RunSettings(lateness="1s")
            kafka.create_topic(settings.topic)
            with local_job(Launch(bundle, kafka, settings, start="earliest"), Path(scratch, "state")) as job:
                alarms, rate = _stream(live, kafka, job, LIVE_TICKS * len(partitions))
        write_history(live, history)
        write_truth(live.faults, truth := Path(scratch, "faults.jsonl"))
        api.score(bundle, history, report=REPORT, truth=truth)
    _announce(f"Wrote a report on the same stretch to {REPORT.resolve()}")
    _summarise(live, partitions, alarms, rate)


def _stream(live: "Simulation", kafka: "Kafka", job: "LocalJob", ticks: int) -> tuple[list[Alarm], float]:
    """Shows the alarms as they come off their topic, and returns them with the readings scored a second."""
    import numpy as np

    from plantwatch.generator.pacing import at_rate
    from plantwatch.generator.sender import send_readings

    def send(chunks: "Iterable[Readings]") -> int:
        return send_readings(kafka, job.job.settings.topic, chunks, live.plant.names, live.plant.locations)

    first, rest = np.split(np.concatenate(list(live.readings())), [SENSORS])
    send([first])
    following = job.follow()
    while not job.board.counts.ticks:  # the first tick's score shows that Flink is up
        next(following)

    _announce(f"Streaming {LIVE_TICKS:,} more ticks with {FAULTS} faults, at {RATE:,} readings a second")
    alarms, stop, began = [], threading.Event(), time.monotonic()
    with ThreadPoolExecutor() as pool, ExitStack() as cleanup:
        cleanup.callback(stop.set)
        sending = pool.submit(send, takewhile(lambda _: not stop.is_set(), at_rate([rest], RATE)))
        for records, _ in zip(kafka.read(job.job.settings.alarm_topic), following, strict=False):
            for alarm in decode_alarms(records):
                alarms.append(alarm)
                if alarm.state != "update":
                    show_alarm(alarm)
            if sending.done():
                sending.result()  # raises a failure to send
            if job.board.counts.ticks == ticks and not records:
                break
    return alarms, len(rest) / (time.monotonic() - began)


def _summarise(live: "Simulation", partitions: "Sequence[Partition]", alarms: list[Alarm], rate: float) -> None:
    from plantwatch.evaluation.catches import match_faults
    from plantwatch.ingest.times import format_duration, format_time

    delays, false_alarms = match_faults(live.faults, alarms, partitions)
    _announce("Faults")
    for fault, delay in zip(live.faults, delays, strict=True):
        outcome = "missed" if delay is None else f"caught after {format_duration(delay)}" if delay else "caught at once"
        results.print(f"{format_time(fault.start)}  {fault.kind:<15}  {fault.sensors[0]:<7}  {outcome}")
    missed = delays.count(None)
    results.print(
        f"\nFaults caught: {len(delays) - missed} of {len(delays)}. Missed: {missed}. False alarms: {false_alarms}. "
        f"Rate: {rate:,.0f} readings a second, every tick scored (the demo's pace, not the job's limit).",
        style="bold",
    )
    if missed == len(delays):
        raise PlantwatchError("The demo caught no fault, so this installation does not work: run `make test`.")


def _announce(step: str) -> None:
    progress.print(f"\n{step}", style="bold")
