"""Drives one shard inside the keyed operator: when it steps, what is stored, and what is published."""

import time
from typing import Any, NamedTuple

import msgspec

from plantwatch.alarms.message import Alarm
from plantwatch.broker.client import Offsets
from plantwatch.broker.probe import TopicProbe
from plantwatch.detector.bundle import Bundle
from plantwatch.flink_jobs.blocks import Block
from plantwatch.flink_jobs.job import Job, shard_partitions
from plantwatch.flink_jobs.pace import Pace
from plantwatch.flink_jobs.reports import Counts, DeadLetter, Status
from plantwatch.flink_jobs.shard import Shard, Step
from plantwatch.flink_jobs.watermark import Position, Watermark
from plantwatch.ingest.closing import Moment
from plantwatch.ingest.readings import READING, Readings
from plantwatch.ingest.times import FOREVER, NEVER, format_time, parse_duration

_STATUS_MS, _IDLE_STATUS_MS = 400, 10_000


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

        self._pace = Pace(self._shard.grid.sensor_hold.size, bundle.grid.sensor_hold.size)
        self._checked_offsets: Offsets = {}
        self._end_arrival: int | None = None
        self._last_status: Status | None = None

    def take(self, block: Block) -> list[Message]:
        self._watermark.advance(block.positions)
        self._counts.readings += len(block.readings) // READING.itemsize
        self._counts.unknown += block.unknown
        return self._step(block.readings, Moment(self._watermark.value, self._lateness), block.dead_letters)

    def check(self, ends: Offsets | None) -> list[Message]:
        """Moves time on where the broker's end offsets confirm that nothing is unread. Silence confirms nothing."""
        watermark, until = self._watermark, self._job.until
        unread = self._unread(ends or {})
        self._pace.unread = sum(unread.values())
        watermark.check({number: not count for number, count in unread.items()}, _milliseconds(time.monotonic_ns()))
        idle_until = _milliseconds(time.time_ns()) - self._lateness if watermark.quiet >= self._lateness else NEVER
        moment, finished = Moment(watermark.value, self._lateness, idle_until), False
        if until and ends and all(not unread[part] or watermark.offsets[part] >= end for part, end in until.items()):
            # A topic that goes on closes its own ticks, and forcing them would cut the newest short.
            if ends == until:
                moment = Moment(FOREVER, self._lateness)
            self._end_arrival = self._end_arrival or watermark.newest
            finished = moment.watermark > self._end_arrival + 2 * self._lateness
        return self._step(b"", moment, [], finished) + self._report(finished)

    def _unread(self, ends: Offsets) -> dict[int, int]:
        before, self._checked_offsets = self._checked_offsets, self._watermark.offsets
        unread = {}
        for number, end in ends.items():
            offset = self._checked_offsets.get(number, 0)
            stuck = offset < end and offset == before.get(number)
            unread[number] = 0 if stuck and not self._probe.has_message(number, offset, end) else max(end - offset, 0)
        return unread

    def _step(
        self, readings: bytes, moment: Moment, dead_letters: list[DeadLetter], last: bool = False
    ) -> list[Message]:
        closer, settings = self._shard.closer, self._job.settings
        before = closer.waiting
        judging = last or self._pace.is_due(before + len(readings) // READING.itemsize)
        step = Step(readings, moment if judging else None)
        outcome = self._shard.step(step)
        if judging:
            self._pace.judged(closer.waiting)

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
        status = Status(
            run=self._job.run,
            shard=self._number,
            shards=self._job.origin.shards,
            time=now,
            device=self._shard.detector.device,
            counts=counts,
            scored_until=max(int(self._shard.table.last_tick.min()), -1),
            waiting=self._shard.closer.waiting,
            finished=finished,
        )
        self._last_status = status
        return [Message(self._job.settings.status_topic, str(self._number), status)]


def _milliseconds(nanoseconds: int) -> int:
    return nanoseconds // 1_000_000
