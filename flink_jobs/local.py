"""Runs a job on this machine, and follows it through its status messages."""

import os
import re
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from plantwatch.broker.client import Kafka
from plantwatch.broker.jars import find_java, jar_folder
from plantwatch.broker.tether import tethered
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.devices import resolve_device
from plantwatch.errors import InputError, PlantwatchError
from plantwatch.flink_jobs.board import StatusBoard
from plantwatch.flink_jobs.job import Job, Origin, RunSettings
from plantwatch.flink_jobs.origin import Start, plan_origin
from plantwatch.flink_jobs.state import StateFolder
from plantwatch.ingest.times import parse_duration

_STATUS_RETENTION_MS = 7 * 86_400_000


@dataclass(frozen=True)
class LocalJob:
    job: Job
    state: StateFolder
    resumed: bool
    process: subprocess.Popen[bytes]
    board: StatusBoard

    def follow(self) -> Iterator[None]:
        """Keeps the board current, yielding several times a second, until the job has reached its end or fails."""
        if self.job.until == self.job.origin.offsets:  # with nothing to read, no shard would ever start
            return
        for _ in self.board.follow():
            if self.process.poll() is not None:
                raise _failure(self.state)
            yield
            if self.board.finished:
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
        board = StatusBoard(kafka, settings.status_topic, job.run)
        state.write_job(job)
        state.prune()
        with _driver(state, lock) as process:
            yield LocalJob(job, state, resumed, process, board)


def _check(settings: RunSettings) -> None:
    """What would otherwise fail in a worker, much later."""
    find_java()
    jar_folder("connector")
    parse_duration(settings.lateness)
    parse_duration(settings.checkpoint_interval)
    if settings.device == "cuda":
        resolve_device(settings.device)
    if settings.topic in settings.outputs:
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
    environment = {**os.environ, "FLINK_LOG_DIR": str(state.logs)}
    command = [sys.executable, "-P", "-m", "plantwatch.flink_jobs.driver", str(state.path)]
    with tethered(command, log, environment, keep_open=[lock]) as process:
        yield process


def _failure(state: StateFolder) -> PlantwatchError:
    log = (state.logs / "driver.log").read_text(errors="replace")
    causes = re.findall(r"^(?:Caused by: )?[\w.$]+(?:Error|Exception): (.+)", log, re.MULTILINE) or ["it was killed"]
    return PlantwatchError(f"The Flink job failed ({causes[-1].strip()[:300]}): its logs are in {state.logs}.")
