"""Runs a job on this machine, and follows it through its status messages."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from plantwatch.broker.local import free_port
from plantwatch.broker.tether import tethered
from plantwatch.detector.devices import resolve_device
from plantwatch.errors import InputError, PlantwatchError
from plantwatch.flink_jobs.board import StatusBoard
from plantwatch.flink_jobs.job import Job
from plantwatch.flink_jobs.launch import Launch, root_cause
from plantwatch.flink_jobs.state import StateFolder

_LEAST_PATIENCE_MS = 60_000  # with messages that match nothing
_PATIENCE_PERIODS = 3


@dataclass(frozen=True)
class LocalJob:
    launch: Launch
    job: Job
    state: StateFolder
    resumed: bool
    process: subprocess.Popen[bytes]
    board: StatusBoard

    def follow(self) -> Iterator[None]:
        """Keeps the board current, yielding several times a second, until the job has reached its end or fails."""
        patience = max(_LEAST_PATIENCE_MS, _PATIENCE_PERIODS * self.launch.bundle.grid.period) / 1000
        matched_at = time.monotonic()
        for _ in self.board.follow():
            if self.process.poll() is not None:
                cause = root_cause((self.state.logs / "driver.log").read_text(errors="replace")) or "it was killed"
                raise PlantwatchError(f"The Flink job failed ({cause}): its logs are in {self.state.logs}.")
            if not self._matches_nothing():
                matched_at = time.monotonic()
            elif self.board.finished or time.monotonic() > matched_at + patience:
                reason = f"the reasons are on {self.job.settings.dead_letter_topic}"
                raise InputError(self.launch.preview.mismatch(self.board.shards[0].unknown_names, reason))
            yield
            if self.board.finished:
                return

    def _matches_nothing(self) -> bool:
        counts = self.board.counts
        unreadable = 0 if counts.lost else counts.dead_letters  # what retention deleted is a dead letter too
        return self.board.is_whole and not counts.readings and counts.unknown + unreadable > 0


@contextmanager
def local_job(launch: Launch, state_path: Path | None = None) -> Iterator[LocalJob]:
    """Runs until the block ends, then stops with a savepoint."""
    settings = launch.settings
    if settings.device == "cuda":
        resolve_device(settings.device)
    state = StateFolder(state_path) if state_path else _default_state(launch)
    with state.locked() as lock:
        if settings.metrics_port:
            free_port(settings.metrics_port)
        stored = state.read_job().origin if _goes_on(launch, state) else None
        if stored:
            launch.check_origin(stored, state.path)
        job = launch.prepare(stored, str(launch.bundle_path.resolve()), is_alone=stored is not None)
        state.write_job(job)
        resumed = state.latest() is not None
        launch.record_start(job, str(state.path), resumed)
        state.prune()
        board = StatusBoard(launch.kafka, settings.status_topic, job.run)
        try:
            with _driver(state, lock) as process:
                yield LocalJob(launch, job, state, resumed, process, board)
        finally:
            with suppress(PlantwatchError):  # a broker that is away must not hide why the job ended
                launch.record_stop(job, str(latest) if (latest := state.latest()) else None)


def _default_state(launch: Launch) -> StateFolder:
    topics = [launch.feed.pattern, launch.kafka.brokers] if launch.feed.pattern else sorted(launch.topic_ids.values())
    return StateFolder.default(launch.bundle.id, *topics, launch.settings.alarm_topic)


def _goes_on(launch: Launch, state: StateFolder) -> bool:
    if not state.has_job():
        return False
    if launch.start == "take-over":
        # A service that is restarted with the same command has taken over already.
        origin, last = state.read_job().origin, launch.journal.last_start
        return last is not None and (origin.id, origin.bundle) == (last.origin.id, launch.bundle.id)
    # A run that died before its first checkpoint is repeated from the same place, unless told otherwise.
    return state.latest() is not None or (launch.start is None and not launch.until_end)


@contextmanager
def _driver(state: StateFolder, lock: int) -> Iterator[subprocess.Popen[bytes]]:
    log = state.logs / "driver.log"
    log.write_bytes(b"")
    environment = {**os.environ, "FLINK_LOG_DIR": str(state.logs)}
    command = [sys.executable, "-P", "-m", "plantwatch.flink_jobs.driver", str(state.path)]
    with tethered(command, log, environment, keep_open=[lock]) as process:
        yield process
