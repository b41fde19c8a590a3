"""A shard in Flink's keyed state: a snapshot, the steps since, and how far it has read."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from plantwatch.errors import PlantwatchError
from plantwatch.flink_jobs.reports import Counts
from plantwatch.flink_jobs.shard import Shard, Step
from plantwatch.flink_jobs.siding import Parked
from plantwatch.flink_jobs.state import FORMAT
from plantwatch.flink_jobs.watermark import Position
from plantwatch.ingest.readings import READING


class KeyedState(NamedTuple):
    """It follows the current key. All hold bytes."""

    progress: Any
    snapshot: Any
    steps: Any  # a list
    parcels: Any  # a map, for the siding


class _Seal(msgspec.Struct):
    format: int
    origin: str


class Progress(_Seal):
    positions: dict[str, Position]
    counts: Counts
    parked: Parked


@dataclass
class ShardStore:
    state: KeyedState
    shard: Shard

    def __post_init__(self) -> None:
        self._empty_size = len(self.shard.snapshot())
        self._stored_size = 0

    def load(self, fresh: Progress) -> Progress:
        """Restores the shard, and returns its progress."""
        if not (stored := self.state.progress.value()):
            return fresh
        seal = msgspec.msgpack.decode(stored, type=_Seal)
        if seal.format != FORMAT:
            raise PlantwatchError(f"The saved state has format {seal.format}, not {FORMAT}: upgrade plantwatch.")
        if seal.origin != fresh.origin:
            raise PlantwatchError("The saved state is of another bundle or job: resume that one, or start without it.")
        snapshot, steps = self.state.snapshot.value(), list(self.state.steps.get())
        self.shard.restore(snapshot, (msgspec.msgpack.decode(step, type=Step) for step in steps))
        self._stored_size = len(snapshot or b"") + sum(map(len, steps))
        return msgspec.msgpack.decode(stored, type=Progress)

    def save(self, progress: Progress) -> None:
        self.state.progress.update(msgspec.msgpack.encode(progress))

    def append(self, step: Step) -> None:
        """A snapshot is taken only once that halves the state, so writing stays in step with the input."""
        encoded = msgspec.msgpack.encode(step)
        self._stored_size += len(encoded)
        if self._stored_size <= 2 * (self._empty_size + self.shard.closer.waiting * READING.itemsize):
            self.state.steps.add(encoded)
        else:
            snapshot = self.shard.snapshot()
            self.state.snapshot.update(snapshot)
            self.state.steps.clear()
            self._stored_size = len(snapshot)
