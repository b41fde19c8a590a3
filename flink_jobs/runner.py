"""Drives one shard inside the keyed operator: when it steps, what is stored, and what is published."""

import time
from typing import Any, NamedTuple

import msgspec

from plantwatch.alarms.message import Alarm
from plantwatch.broker.probe import TopicProbe
from plantwatch.detector.bundle import Bundle
from plantwatch.flink_jobs.blocks import Block
from plantwatch.flink_jobs.job import Job, shard_partitions
from plantwatch.flink_jobs.reports import Counts, DeadLetter, Status
from plantwatch.flink_jobs.shard import Shard, Step
from plantwatch.flink_jobs.watermark import Position, Watermark
from plantwatch.ingest.closing import Moment
from plantwatch.ingest.readings import READING, Readings
from plantwatch.ingest.times import FOREVER, NEVER, format_time, parse_duration

_MANY_WAITING = 200_000
_STATUS_MS, _IDLE_STATUS_MS = 500, 10_000


class Message(NamedTuple):
    topic: str
    key: str
    value: Alarm | DeadLetter | Status


class ShardState(NamedTuple):
    """Flink's keyed state, which follows the current key. All three hold bytes."""

    progress: Any  # a _Progress
    snapshot: Any
    steps: Any  # a list of those since the snapshot


class _Progress(msgspec.Struct):
    positions: dict[int, Position]
    counts: Counts


class ShardRunner:
    """A cache in the Python worker: all that it knows is rebuilt from the state."""

    def __init__(self, job: Job, bundle: Bundle, number: int, state: ShardState, probe: TopicProbe, threads: int):
        self._job, self._number, self._state, self._probe = job, number, state, probe
        self._lateness = parse_duration(job.settings.lateness)
        partitions = shard_partitions(number, job.origin.shards, len(bundle.grid.partitions))
        self._shard = Shard(bundle, partitions, job.settings.device, threads)
        self._empty_size = len(self._shard.snapshot())

        progress = _Progress({part: Position(offset) for part, offset in job.origin.offsets.items()}, Counts())
        if stored := state.progress.value():
            progress = msgspec.msgpack.decode(stored, type=_Progress)
        self._watermark, self._counts = Watermark(progress.positions), progress.counts
        snapshot, steps = state.snapshot.value(), list(state.steps.get())
        self._shard.restore(snapshot, (msgspec.msgpack.decode(step, type=Step) for step in steps))
        self._stored_size = len(snapshot or b"") + sum(map(len, steps))

        self._rest_until = 0
        self._end_arrival: int | None = None
        self._last_status: Status | None = None

    def take(self, block: Block) -> list[Message]:
        self._watermark.advance(block.positions)
        self._counts.readings += len(block.readings) // READING.itemsize
        self._counts.unknown += block.unknown
        return self._step(block.readings, Moment(self._watermark.value, self._lateness), block.dead_letters)

    def check(self) -> list[Message]:
        """Moves time on where the broker confirms that nothing is unread. A silent broker confirms nothing."""
        watermark, until = self._watermark, self._job.until
        drained = self._probe.drained(watermark.offsets)
        watermark.check(drained, _milliseconds(time.monotonic_ns()))
        idle_until = _milliseconds(time.time_ns()) - self._lateness if watermark.quiet >= self._lateness else NEVER
        moment, finished = Moment(watermark.value, self._lateness, idle_until), False
        if until and drained and all(drained[part] or watermark.offsets[part] >= end for part, end in until.items()):
            if self._probe.ends == until:
                moment = Moment(FOREVER, self._lateness)
            # A topic that goes on closes its own ticks, and forcing them would cut the newest short.
            self._end_arrival = self._end_arrival or watermark.newest
            finished = moment.watermark > self._end_arrival + 2 * self._lateness
            self._rest_until = 0
        return self._step(b"", moment, []) + self._report(finished)

    def _step(self, readings: bytes, moment: Moment, dead_letters: list[DeadLetter]) -> list[Message]:
        closer, settings = self._shard.closer, self._job.settings
        judging = time.monotonic_ns() >= self._rest_until and (readings or closer.waiting)
        step = Step(readings, moment if judging else None)
        before = closer.waiting
        outcome = self._shard.step(step)
        if judging and closer.waiting > _MANY_WAITING:
            # Judging looks at all that waits. Resting in proportion keeps the total linear, and changes no result.
            self._rest_until = time.monotonic_ns() + 300 * closer.waiting

        dead_letters = dead_letters + self._too_early(outcome.too_early)
        self._counts.ticks += outcome.ticks
        self._counts.late += outcome.late
        self._counts.dead_letters += len(dead_letters)
        if readings or closer.waiting != before:
            self._store(step)
        self._state.progress.update(msgspec.msgpack.encode(_Progress(self._watermark.positions, self._counts)))
        return [
            *(Message(settings.alarm_topic, alarm.id, alarm) for alarm in outcome.alarms),
            *(Message(settings.dead_letter_topic, f"{d.partition}@{d.offset}", d) for d in dead_letters),
        ]

    def _store(self, step: Step) -> None:
        """Appends the step, and takes a snapshot only once that halves the state: writing stays in step with input."""
        encoded = msgspec.msgpack.encode(step)
        self._stored_size += len(encoded)
        if self._stored_size <= 2 * (self._empty_size + self._shard.closer.waiting * READING.itemsize):
            self._state.steps.add(encoded)
        else:
            snapshot = self._shard.snapshot()
            self._state.snapshot.update(snapshot)
            self._state.steps.clear()
            self._stored_size = len(snapshot)

    def _too_early(self, readings: Readings) -> list[DeadLetter]:
        grid, letters = self._shard.grid, []
        for reading in readings:
            row, column = divmod(reading["sensor"], grid.width)
            name, stamp = grid.partitions[row][column], format_time(reading["time"])
            reason = f"The timestamp {stamp} is far ahead of the other sensors', and they did not follow."
            message = msgspec.json.encode({"timestamp": stamp, "name": name, "value": float(reading["value"])}).decode()
            place = int(reading["kafka_partition"]), int(reading["offset"])
            letters.append(DeadLetter(reason, self._job.settings.topic, *place, message))
        return letters

    def _report(self, finished: bool) -> list[Message]:
        now, counts, last = _milliseconds(time.time_ns()), msgspec.structs.replace(self._counts), self._last_status
        if last and last.finished == finished:
            interval = _IDLE_STATUS_MS if last.counts == counts else _STATUS_MS
            if now < last.time + interval:
                return []
        shard = self._shard
        status = Status(self._job.run, self._number, now, shard.detector.device, counts, shard.closer.waiting, finished)
        self._last_status = status
        return [Message(self._job.settings.status_topic, str(self._number), status)]


def _milliseconds(nanoseconds: int) -> int:
    return nanoseconds // 1_000_000
