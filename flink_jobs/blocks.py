"""A batch of Kafka messages to one block for each shard, so that Flink never calls Python for a single reading."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from plantwatch.flink_jobs.job import Job, shard_partitions
from plantwatch.flink_jobs.reports import DeadLetter
from plantwatch.flink_jobs.watermark import Position
from plantwatch.ingest.grid import Grid
from plantwatch.ingest.messages import decode_messages
from plantwatch.ingest.readings import Readings

_QUOTED_BYTES = 2000


class Batch(NamedTuple):
    payloads: Sequence[bytes | None]
    kafka_partitions: NDArray[np.int32]
    offsets: NDArray[np.int64]
    timestamps: NDArray[np.int64]


class Block(msgspec.Struct, array_like=True):
    readings: bytes  # with sensors numbered within the shard
    positions: dict[int, Position]  # how far the batch took each Kafka partition
    unknown: int = 0
    dead_letters: list[DeadLetter] = []


class BlockMaker:
    def __init__(self, job: Job, grid: Grid) -> None:
        self._job, self._slots = job, grid.slots()
        shards = job.origin.shards
        starts = [shard_partitions(shard, shards, len(grid.partitions)).start for shard in range(shards)]
        self._first_slots = np.array(starts) * grid.width
        sizes = np.diff(self._first_slots, append=grid.sensor_hold.size)
        self._shard_of_slot = np.arange(shards, dtype=np.uint8).repeat(sizes)

    def make(self, batch: Batch) -> list[Block]:
        """Every shard gets a block, since even an empty one moves its watermark."""
        # Nothing arrives in the future, whatever a producer's clock says.
        arrivals = np.minimum(batch.timestamps, time.time_ns() // 1_000_000)
        positions = {}
        for number in np.flatnonzero(np.bincount(batch.kafka_partitions)).tolist():
            rows = np.flatnonzero(batch.kafka_partitions == number)
            positions[number] = Position.after(int(batch.offsets[rows[-1]]), arrivals[rows])

        readings, rows, rejected = decode_messages(batch.payloads, self._slots)
        unknown = len(batch.payloads) - len(readings) - len(rejected)
        readings["kafka_partition"], readings["offset"] = batch.kafka_partitions[rows], batch.offsets[rows]
        readings["arrival"] = arrivals[rows]
        blocks = [Block(own.tobytes(), positions) for own in self._by_shard(self._without_past(readings))]
        blocks[0].unknown = unknown
        blocks[0].dead_letters = [self._dead_letter(batch, row, reason) for row, reason in rejected.items()]
        return blocks

    def _without_past(self, readings: Readings) -> Readings:
        origin = self._job.origin
        past = readings["time"] < origin.warm_from
        if not past.any():
            return readings
        live = np.array([origin.live_offsets.get(number, 0) for number in range(readings["kafka_partition"].max() + 1)])
        return readings.compress(~past | (readings["offset"] >= live[readings["kafka_partition"]]))

    def _by_shard(self, readings: Readings) -> list[Readings]:
        shards = self._shard_of_slot[readings["sensor"]]
        readings["sensor"] -= self._first_slots[shards]
        sizes = np.bincount(shards, minlength=len(self._first_slots))
        return np.split(readings.take(shards.argsort(kind="stable")), sizes.cumsum()[:-1])

    def _dead_letter(self, batch: Batch, row: int, reason: str) -> DeadLetter:
        payload = batch.payloads[row]
        quoted = None if payload is None else payload[:_QUOTED_BYTES].decode(errors="backslashreplace")
        return DeadLetter(
            reason, self._job.settings.topic, int(batch.kafka_partitions[row]), int(batch.offsets[row]), quoted
        )
