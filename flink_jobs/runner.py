"""Drives one shard inside the keyed operator: when it steps, and what is published."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from plantwatch.broker.feed import Splits
from plantwatch.broker.probe import FeedProbe
from plantwatch.detector.bundle import Bundle
from plantwatch.flink_jobs.backlog import Backlog, Loss
from plantwatch.flink_jobs.blocks import Block, dead_letter, split_code
from plantwatch.flink_jobs.board import HEARTBEAT_MS
from plantwatch.flink_jobs.job import Job, shard_partitions
from plantwatch.flink_jobs.pace import Pace
from plantwatch.flink_jobs.reports import Counts, DeadLetter, Status
from plantwatch.flink_jobs.shard import Shard, Step
from plantwatch.flink_jobs.siding import Siding
from plantwatch.flink_jobs.state import FORMAT
from plantwatch.flink_jobs.store import KeyedState, Progress, ShardStore
from plantwatch.flink_jobs.watermark import Position, Watermark
from plantwatch.ingest.closing import Moment
from plantwatch.ingest.readings import READING, Readings
from plantwatch.ingest.times import FOREVER, NEVER, format_time, parse_duration

_STATUS_MS = 400  # while the counts change
_TOO_EARLY = "The timestamp {} is far ahead of the other sensors', and they did not follow."
_LOST = "The topic's retention deleted offsets {} to {} before they were read."


class Message(NamedTuple):
    topic: str
    key: str
    value: msgspec.Struct


class ShardRunner:
    """A cache in the Python worker: all that it knows is rebuilt from the state."""

    def __init__(self, job: Job, bundle: Bundle, number: int, state: KeyedState, probe: FeedProbe, threads: int):
        self._job, self._number, origin = job, number, job.origin
        self._lateness = parse_duration(job.settings.lateness)
        partitions = shard_partitions(number, origin.shards, len(bundle.grid.partitions))
        self._shard = Shard(bundle, partitions, job.settings.device, threads, origin)
        self._store = ShardStore(state, self._shard)
        positions = {split: Position(offset) for split, offset in origin.offsets.items()}
        self._progress = self._store.load(Progress(FORMAT, origin.id, positions, Counts(), []))
        self.counts, self._watermark = self._progress.counts, Watermark(self._progress.positions)

        self._siding = Siding(state.parcels, self._progress.parked)
        self._backlog = Backlog(probe, self._watermark)
        self._pace = Pace(self._shard.grid.sensor_hold.size, bundle.grid.sensor_hold.size)
        self._unknown_names: list[str] = []
        self._end_arrival = FOREVER
        self._last_status: Status | None = None

    def take(self, block: Block) -> list[Message]:
        dead_letters = self._lost(self._backlog.losses(block.starts)) + block.dead_letters
        self._watermark.advance(block.positions)
        self.counts.readings += block.count
        self.counts.unknown += block.unknown
        self._unknown_names = block.unknown_names or self._unknown_names
        released, moment = self._siding.release(Moment(self._watermark.value, self._lateness), self._pace.room)
        readings = self._siding.park(block.readings, moment.watermark) if self._pace.is_crowded else block.readings
        return self._step(released + readings, moment, dead_letters)

    def check(self, ends: Splits) -> list[Message]:
        """Moves time on where the broker's end offsets confirm that nothing is unread. Silence confirms nothing."""
        watermark, until = self._watermark, self._job.until
        unread, losses = self._backlog.unread(ends)
        self._pace.unread = sum(unread.values())
        watermark.check({split: not count for split, count in unread.items()}, time.monotonic_ns() // 1_000_000)
        idle_until = _now() - self._lateness if watermark.quiet >= self._lateness else NEVER
        moment = Moment(watermark.value, self._lateness, idle_until)
        if until and ends and all(watermark.offsets.get(split, 0) >= end for split, end in until.items()):
            self._end_arrival = min(self._end_arrival, watermark.newest)
            # A topic that goes on closes its own ticks, and forcing them would cut the newest short.
            if ends == until:
                moment = Moment(FOREVER, self._lateness)
        released, moment = self._siding.release(moment, self._pace.room)
        finished = moment.watermark > self._end_arrival + 2 * self._lateness
        return self._step(released, moment, self._lost(losses), finished) + self._report(finished)

    def _step(self, readings: bytes, moment: Moment, letters: list[DeadLetter], last: bool = False) -> list[Message]:
        closer, settings = self._shard.closer, self._job.settings
        before = closer.waiting
        judging = last or self._pace.is_due(before + len(readings) // READING.itemsize)
        step = Step(readings, moment if judging else None, self._job.until_time)
        outcome = self._shard.step(step)
        if judging:
            self._pace.judged(closer.waiting)

        letters = [*letters, *self._too_early(outcome.too_early)]
        self.counts.ticks += outcome.ticks
        self.counts.late += outcome.late
        self.counts.dead_letters += len(letters)
        self.counts.open_alarms += sum((alarm.state == "open") - (alarm.state == "closed") for alarm in outcome.alarms)
        self.counts.inference_microseconds += outcome.inference_microseconds
        if readings or outcome.alarms or closer.waiting != before:
            self._store.append(step)
        self._store.save(self._progress)

        messages = [Message(settings.alarm_topic, alarm.id, alarm) for alarm in outcome.alarms]
        messages += [Message(settings.journal_topic, gap.partition, gap) for gap in outcome.unscored]
        messages += [Message(settings.dead_letter_topic, f"{d.topic}:{d.partition}@{d.offset}", d) for d in letters]
        if settings.score_topic:
            messages += [Message(settings.score_topic, score.partition, score) for score in self._shard.scores(outcome)]
        return messages

    def _lost(self, losses: list[Loss]) -> list[DeadLetter]:
        if self._number:  # every shard sees the same loss
            return []
        self.counts.lost += sum(len(lost) for _, lost in losses)
        return [dead_letter(_LOST.format(lost[0], lost[-1]), split, lost[0]) for split, lost in losses]

    def _too_early(self, readings: Readings) -> Iterator[DeadLetter]:
        grid = self._shard.grid
        splits = {split_code(split): split for split in self._watermark.positions} if len(readings) else {}
        for reading in readings:
            row, column = divmod(reading["sensor"], grid.width)
            name, stamp = grid.partitions[row][column], format_time(reading["time"])
            quoted = msgspec.json.encode({"timestamp": stamp, "name": name, "value": float(reading["value"])})
            yield dead_letter(_TOO_EARLY.format(stamp), splits[reading["split"]], int(reading["offset"]), quoted)

    def _report(self, finished: bool) -> list[Message]:
        last, watermark = self._last_status, self._watermark
        interval = HEARTBEAT_MS if last and last.counts == self.counts else _STATUS_MS
        if last and last.finished == finished and _now() < last.time + interval:
            return []
        self._last_status = Status(
            run=self._job.run,
            bundle=self._job.origin.bundle,
            shard=self._number,
            shards=self._job.origin.shards,
            time=_now(),
            device=self._shard.monitor.detector.device,
            counts=msgspec.structs.replace(self.counts),
            condition=self._shard.condition(watermark.value - self._lateness),
            offsets=watermark.offsets,
            watermark=max(watermark.value - watermark.quiet, -1),
            waiting=self._shard.closer.waiting,
            unknown_names=self._unknown_names,
            finished=finished,
        )
        return [Message(self._job.settings.status_topic, str(self._number), self._last_status)]


def _now() -> int:
    return time.time_ns() // 1_000_000
