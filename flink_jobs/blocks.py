"""A batch of Kafka messages to one block for each shard, so that Flink never calls Python for a single reading."""

import time
import zlib
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plantwatch.broker.feed import Splits, parse_split, split_name
from plantwatch.flink_jobs.job import Job, shard_partitions
from plantwatch.flink_jobs.reports import NAMED, DeadLetter
from plantwatch.flink_jobs.watermark import Position
from plantwatch.ingest.grid import Grid
from plantwatch.ingest.messages import MessageDecoder
from plantwatch.ingest.readings import Readings

_QUOTED_BYTES = 500


class Batch(NamedTuple):
    payloads: pa.BinaryArray
    keys: pa.BinaryArray | None
    topics: list[str]
    topic_indexes: NDArray[np.int32] | int
    kafka_partitions: NDArray[np.int32]
    offsets: NDArray[np.int64]
    timestamps: NDArray[np.int64]


class Block(msgspec.Struct, array_like=True):
    readings: bytes = b""  # with sensors numbered within the shard
    starts: Splits = {}  # where the batch began in each split...
    positions: dict[str, Position] = {}  # ...and how far it went
    count: int = 0  # this and the rest are the whole batch's, and are in its first block
    unknown: int = 0
    unknown_names: list[str] = []
    dead_letters: list[DeadLetter] = []


def split_code(split: str) -> int:
    """What a reading carries in place of its split's name."""
    return zlib.crc32(split.encode())


class BlockMaker:
    def __init__(self, job: Job, grid: Grid) -> None:
        self._grid, self._decoder = grid, MessageDecoder(job.messages, grid.slots())
        shards = job.origin.shards
        starts = [shard_partitions(shard, shards, len(grid.partitions)).start for shard in range(shards)]
        self._first_slots = np.array(starts) * grid.width
        sizes = np.diff(self._first_slots, append=grid.sensor_hold.size)
        self._shard_of_slot = np.arange(shards, dtype=np.uint8).repeat(sizes)

    def make(self, batch: Batch) -> list[Block]:
        """Every shard gets a block, since even an empty one moves its watermark."""
        # Nothing arrives in the future, whatever a producer's clock says.
        arrivals = np.minimum(batch.timestamps, time.time_ns() // 1_000_000)
        numbers = batch.kafka_partitions * len(batch.topics) + batch.topic_indexes
        splits, starts, positions = {}, {}, {}
        codes = np.zeros(numbers.max() + 1, np.uint32)
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            partition, topic = divmod(number, len(batch.topics))
            split = splits[number] = split_name(batch.topics[topic], partition)
            rows = np.flatnonzero(numbers == number)
            starts[split], codes[number] = int(batch.offsets[rows[0]]), split_code(split)
            positions[split] = Position.after(int(batch.offsets[rows[-1]]), arrivals[rows])

        decoded = self._decoder.decode(batch.payloads, arrivals, batch.keys)
        readings, rows = decoded.readings, decoded.positions
        readings["split"], readings["offset"] = codes[numbers[rows]], batch.offsets[rows]
        readings["arrival"] = arrivals[rows]
        blocks = [Block(own.tobytes(), starts, positions) for own in self._by_shard(self._grid.spread(readings))]
        blocks[0].count = len(readings)
        blocks[0].unknown, blocks[0].unknown_names = decoded.unknown, decoded.unknown_names[:NAMED]
        blocks[0].dead_letters = [
            dead_letter(reason, splits[numbers[row]], int(batch.offsets[row]), batch.payloads[row].as_py())
            for row, reason in decoded.rejected.items()
        ]
        return blocks

    def _by_shard(self, readings: Readings) -> list[Readings]:
        if len(self._first_slots) == 1:
            return [readings]
        shards = self._shard_of_slot[readings["sensor"]]
        readings["sensor"] -= self._first_slots[shards]
        sizes = np.bincount(shards, minlength=len(self._first_slots))
        return np.split(readings.take(shards.argsort(kind="stable")), sizes.cumsum()[:-1])


def dead_letter(reason: str, split: str, offset: int, payload: bytes | None = None) -> DeadLetter:
    topic, partition = parse_split(split)
    quoted = None if payload is None else payload[:_QUOTED_BYTES].decode(errors="backslashreplace")
    return DeadLetter(reason, topic, partition, offset, quoted)
