"""The folder in which a local job keeps its description, checkpoints, savepoints and logs."""

import fcntl
import hashlib
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from platformdirs import user_state_path

from plantwatch.errors import InputError
from plantwatch.flink_jobs.job import Job, Origin

FORMAT = 1

_LOCK_SECONDS = 10  # a job whose command was killed takes a moment to save its state


class _Versioned(msgspec.Struct):
    format: int
    job: msgspec.Raw


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.logs = self.path / "logs"
        self._description = self.path / "job.json"

    @classmethod
    def default(cls, *identity: str) -> "StateFolder":
        return cls(user_state_path("plantwatch") / hashlib.sha256("\n".join(identity).encode()).hexdigest()[:12])

    @contextmanager
    def locked(self) -> Iterator[int]:
        """Gives the lock's descriptor. The lock lasts while any process has it open."""
        self.logs.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("w") as lock:
            deadline = time.monotonic() + _LOCK_SECONDS
            while not _try_lock(lock.fileno()):
                if time.monotonic() > deadline:
                    raise InputError(f"Another job is using {self.path}: stop it, or give this one its own --state.")
                time.sleep(0.1)
            yield lock.fileno()

    def has_job(self) -> bool:
        return self._description.exists()

    def read_job(self) -> Job:
        try:
            stored = msgspec.json.decode(self._description.read_bytes(), type=_Versioned)
            if stored.format != FORMAT:
                raise InputError(f"{self.path} has state of format {stored.format}, not {FORMAT}: upgrade plantwatch.")
            return msgspec.json.decode(stored.job, type=Job)
        except msgspec.DecodeError as error:
            raise InputError(f"{self._description} is damaged ({error}): restore it, or use a new --state.") from error

    def write_job(self, job: Job) -> None:
        new = self._description.with_suffix(".new")
        new.touch(0o600)  # Flink's settings may hold secrets
        new.write_bytes(msgspec.json.format(msgspec.json.encode({"format": FORMAT, "job": job})))
        new.replace(self._description)

    def checkpoints(self, origin: Origin) -> Path:
        """With the savepoints. Apart for each origin, so that a job that takes over cannot resume the one before."""
        return self.path / "checkpoints" / origin.id

    def latest(self) -> Path | None:
        """The job's newest complete checkpoint or savepoint."""
        folder = self.checkpoints(self.read_job().origin)
        found = [*folder.glob("*/chk-*/_metadata"), *folder.glob("savepoint-*/_metadata")]
        return max(found, key=lambda metadata: metadata.stat().st_mtime_ns).parent if found else None

    def prune(self) -> None:
        """Each checkpoint stands alone, so earlier runs' are of no use once the job has one."""
        if latest := self.latest():
            for folder in self.path.glob("checkpoints/*/*"):
                if re.fullmatch(r"[0-9a-f]{32}|savepoint-.*", folder.name) and not latest.is_relative_to(folder):
                    shutil.rmtree(folder)


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
