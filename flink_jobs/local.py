"""Runs a job on this machine, and follows it through its status messages."""

import os
import re
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from plantwatch.broker.client import Kafka, Offsets
from plantwatch.broker.jars import find_java, jar_folder
from plantwatch.broker.tether import tethered
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.devices import resolve_device
from plantwatch.errors import InputError, PlantwatchError
from plantwatch.flink_jobs.job import Job, Origin, RunSettings
from plantwatch.flink_jobs.origin import Start, plan_origin
from plantwatch.flink_jobs.reports import Counts, Status
from plantwatch.flink_jobs.state import StateFolder
from plantwatch.ingest.times import parse_duration

_STATUS_RETENTION_MS = 7 * 86_400_000
_JAVA_OPTIONS = "-XX:+UseParallelGC"


@dataclass
class LocalJob:
    job: Job
    state: StateFolder
    resumed: bool
    process: subprocess.Popen[bytes]
    status_offsets: Offsets
    shards: dict[int, Status] = field(default_factory=dict)

    @property
    def counts(self) -> Counts:
        by_shard = (msgspec.structs.astuple(status.counts) for status in self.shards.values())
        return Counts(*map(sum, zip(*by_shard, strict=True)))

    @property
    def finished(self) -> bool:
        if self.job.until == self.job.origin.offsets:  # with nothing to read, no shard ever starts
            return True
        return sum(status.finished for status in self.shards.values()) == self.job.origin.shards

    def follow(self) -> Iterator[None]:
        """Keeps `shards` current, yielding several times a second, until the job has reached its end."""
        for records in Kafka(self.job.brokers).read(self.job.settings.status_topic, self.status_offsets):
            for record in records:
                status = msgspec.json.decode(record.value, type=Status)
                if status.run == self.job.run:
                    self.shards[status.shard] = status
            if self.process.poll() is not None:
                raise _failure(self.state)
            yield
            if self.finished:
                return


@contextmanager
def local_job(
    bundle_path: Path,
    kafka: Kafka,
    settings: RunSettings,
    state_path: Path | None = None,
    start: Start | None = None,
    until_end: bool = False,
) -> Iterator[LocalJob]:
    """Runs until the block ends, then stops with a savepoint. `start` counts only where there is nothing to resume."""
    bundle = Bundle.load(bundle_path)
    _check(settings)
    topic_id = kafka.topic_id(settings.topic)
    state = StateFolder(state_path) if state_path else StateFolder.default(bundle.id, topic_id, settings.alarm_topic)
    with state.locked() as lock:
        resumed = state.latest() is not None
        # A run that died before its first checkpoint is repeated from the same place, unless told otherwise.
        if resumed or (state.has_job() and start is None and not until_end):
            origin = _stored_origin(state, bundle, topic_id)
        else:
            origin = plan_origin(bundle, kafka, settings, start or ("earliest" if until_end else "recent"))
        until = kafka.end_offsets(settings.topic) if until_end else None
        job = Job(uuid.uuid4().hex, str(bundle_path.resolve()), kafka.brokers, settings, origin, until)
        kafka.create_topic(settings.alarm_topic)
        kafka.create_topic(settings.dead_letter_topic)
        kafka.create_topic(settings.status_topic, 1, **{"retention.ms": str(_STATUS_RETENTION_MS)})
        status_offsets = kafka.end_offsets(settings.status_topic)
        state.write_job(job)
        state.prune()
        with _driver(state, lock) as process:
            yield LocalJob(job, state, resumed, process, status_offsets)


def _check(settings: RunSettings) -> None:
    """What would otherwise fail in a worker, much later."""
    find_java()
    jar_folder("connector")
    parse_duration(settings.lateness)
    parse_duration(settings.checkpoint_interval)
    if settings.device == "cuda":
        resolve_device(settings.device)
    if settings.topic in (settings.alarm_topic, settings.status_topic):
        raise InputError(f"Alarms cannot go to {settings.topic!r}, which holds the readings: change --alarm-topic.")


def _stored_origin(state: StateFolder, bundle: Bundle, topic_id: str) -> Origin:
    origin = state.read_job().origin
    if origin.bundle != bundle.id:
        raise InputError(f"{state.path} holds the state of bundle {origin.bundle}, not {bundle.id}: use a new --state.")
    if origin.topic_id != topic_id:
        raise InputError(f"{state.path} holds the state of another topic, or of a deleted one: use a new --state.")
    return origin


@contextmanager
def _driver(state: StateFolder, lock: int) -> Iterator[subprocess.Popen[bytes]]:
    log = state.logs / "driver.log"
    log.write_bytes(b"")
    environment = {"JVM_ARGS": _JAVA_OPTIONS, **os.environ, "FLINK_LOG_DIR": str(state.logs)}
    command = [sys.executable, "-P", "-m", "plantwatch.flink_jobs.driver", str(state.path)]
    with tethered(command, log, environment, keep_open=[lock]) as process:
        yield process


def _failure(state: StateFolder) -> PlantwatchError:
    log = (state.logs / "driver.log").read_text(errors="replace")
    causes = re.findall(r"^(?:Caused by: )?[\w.$]+(?:Error|Exception): (.+)", log, re.MULTILINE) or ["it was killed"]
    return PlantwatchError(f"The Flink job failed ({causes[-1].strip()[:300]}): its logs are in {state.logs}.")
