"""Where in its topics a new job starts, and how it is sharded."""

import time
import uuid
from typing import Literal

from plantwatch.detector.bundle import Bundle
from plantwatch.flink_jobs.board import StatusBoard
from plantwatch.flink_jobs.job import MAX_PARALLELISM, Origin, RunSettings
from plantwatch.flink_jobs.preview import Preview
from plantwatch.ingest.times import NEVER, parse_duration

Start = Literal["earliest", "latest", "recent", "take-over"] | int  # a number is a Kafka timestamp

_SENSORS_IN_SHARD = 10_000  # smaller shards pay more for each call than they gain


def plan_origin(bundle: Bundle, settings: RunSettings, preview: Preview, start: Start, before: StatusBoard) -> Origin:
    """`before` has the last word of the job that wrote to the alarm topic before this one."""
    feed, period, first_tick = preview.feed, bundle.grid.period, NEVER
    # Twice the warm-up, so that sensors which seldom report have a value when it begins.
    look_back = 2 * (bundle.warm_up * period + parse_duration(settings.lateness))
    if start == "take-over" and before.scored_until >= 0:
        offsets = feed.offsets_at(min(status.watermark for status in before.shards.values()) - look_back)
        first_tick = (before.scored_until // period + 1 - bundle.warm_up) * period
    elif start in ("recent", "take-over"):
        offsets = feed.offsets_at(time.time_ns() // 1_000_000 - look_back)
        if offsets != feed.end_offsets():  # too few ticks to raise an alarm, and enough for the next to be scored
            first_tick = max((-(-preview.newest_time() // period) + 1 - bundle.warm_up) * period, NEVER)
    elif start == "latest":
        offsets = feed.end_offsets()
    else:
        offsets = feed.offsets_at(0 if start == "earliest" else start)
    covered_until = before.scored_until if before.scored_until >= 0 else NEVER
    shards = _count_shards(bundle, settings)
    return Origin(
        uuid.uuid4().hex[:8], bundle.id, settings.topic, feed.topic_ids(), shards, offsets, first_tick, covered_until
    )


def _count_shards(bundle: Bundle, settings: RunSettings) -> int:
    """The parallelism times a power of two, so that the subtasks' shares are even now and after doubling."""
    shards, sensors = settings.parallelism, sum(map(len, bundle.grid.partitions))
    while sensors >= 2 * shards * _SENSORS_IN_SHARD and 2 * shards <= MAX_PARALLELISM:
        shards *= 2
    return min(settings.shards or shards, len(bundle.grid.partitions))
