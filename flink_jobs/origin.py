"""Where in its topics a new job starts, and how it is sharded."""

import time
import uuid
from typing import Literal

from plantwatch.detector.bundle import Bundle
from plantwatch.errors import InputError
from plantwatch.flink_jobs.board import StatusBoard
from plantwatch.flink_jobs.job import MAX_PARALLELISM, Origin, RunSettings
from plantwatch.flink_jobs.preview import Preview
from plantwatch.ingest.times import NEVER, format_time, parse_duration

Start = Literal["earliest", "latest", "recent", "take-over"] | int  # a number is a Kafka timestamp

_SENSORS_IN_SHARD = 10_000  # smaller shards pay more for each call than they gain


def plan_origin(
    bundle: Bundle, settings: RunSettings, preview: Preview, start: Start, before: StatusBoard, last: Origin | None
) -> Origin:
    """`before` and `last` are the last word and the origin of the job that wrote to the alarm topic before this one."""
    feed, period, first_tick = preview.feed, bundle.grid.period, NEVER
    # Twice the warm-up, so that sensors which seldom report have a value when it begins.
    look_back = 2 * (bundle.warm_up * period + parse_duration(settings.lateness))
    covered_until, read_until = _hand_over(before, last)
    if start == "take-over" and covered_until != NEVER:
        began, first_tick = read_until - look_back, (covered_until // period + 1 - bundle.warm_up) * period
        if last and last.topic_ids != feed.topic_ids() and NEVER < preview.newest_time() < first_tick:
            raise InputError(
                f"The readings on {feed.selection!r} are older than those that the last job scored, up to "
                f"{format_time(covered_until)}: leave out --take-over."
            )
    elif start in ("recent", "take-over"):
        began = time.time_ns() // 1_000_000 - look_back
        if (
            feed.offsets_at(began) != feed.end_offsets()
        ):  # too few ticks to raise an alarm, and enough to score the next
            first_tick = max((-(-preview.newest_time() // period) + 1 - bundle.warm_up) * period, NEVER)
    else:
        began = start if isinstance(start, int) else 0
    offsets = feed.end_offsets() if start == "latest" else feed.offsets_at(began)
    identity = uuid.uuid4().hex[:8], bundle.id, settings.topic, feed.topic_ids()
    return Origin(*identity, _count_shards(bundle, settings), offsets, first_tick, covered_until, began)


def _hand_over(before: StatusBoard, last: Origin | None) -> tuple[int, int]:
    """The last tick that was scored, and a Kafka timestamp from before any later tick's readings."""
    if last and before.scored_until < last.covered_until and last.first_tick in range(NEVER + 1, last.covered_until):
        return last.covered_until, last.began  # it took over, and ended in its warm-up
    if before.scored_until < 0:
        return NEVER, 0
    return before.scored_until, min(status.watermark for status in before.shards.values())


def _count_shards(bundle: Bundle, settings: RunSettings) -> int:
    """The parallelism times a power of two, so that the subtasks' shares are even now and after doubling."""
    shards, sensors = settings.parallelism, sum(map(len, bundle.grid.partitions))
    while sensors >= 2 * shards * _SENSORS_IN_SHARD and 2 * shards <= MAX_PARALLELISM:
        shards *= 2
    return min(settings.shards or shards, len(bundle.grid.partitions))
