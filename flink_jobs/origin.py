"""Where in its topic a new job starts, and how it is sharded."""

import time
from statistics import median_low
from typing import Literal

from plantwatch.broker.client import Kafka
from plantwatch.detector.bundle import Bundle
from plantwatch.flink_jobs.job import MAX_PARALLELISM, Origin, RunSettings
from plantwatch.ingest.messages import decode_messages
from plantwatch.ingest.times import NEVER

Start = Literal["earliest", "latest", "recent"] | int  # a number is a Kafka timestamp

_SENSORS_IN_SHARD = 10_000  # smaller shards pay more for each call than they gain
_TAIL_MESSAGES = 25


def plan_origin(bundle: Bundle, kafka: Kafka, settings: RunSettings, start: Start) -> Origin:
    topic, warm_from = settings.topic, NEVER
    live_offsets = kafka.end_offsets(topic)
    if start == "recent":
        # Too few ticks to raise an alarm, and enough for the next to be scored.
        warm_up = (bundle.warm_up - 1) * bundle.grid.period
        offsets = kafka.offsets_at(topic, time.time_ns() // 1_000_000 - warm_up)
        warm_from = newest_time(bundle, kafka, topic) - warm_up
    elif start == "latest":
        offsets = live_offsets
    else:
        offsets = kafka.offsets_at(topic, 0 if start == "earliest" else start)
    return Origin(bundle.id, kafka.topic_id(topic), _count_shards(bundle, settings), offsets, live_offsets, warm_from)


def _count_shards(bundle: Bundle, settings: RunSettings) -> int:
    """The parallelism times a power of two, so that the subtasks' shares are even now and after doubling."""
    shards, sensors = settings.parallelism, sum(map(len, bundle.grid.partitions))
    while sensors >= 2 * shards * _SENSORS_IN_SHARD and 2 * shards <= MAX_PARALLELISM:
        shards *= 2
    return min(settings.shards or shards, len(bundle.grid.partitions))


def newest_time(bundle: Bundle, kafka: Kafka, topic: str) -> int:
    """The time of the topic's last readings. A median for each Kafka partition, so that a stray one does not count."""
    beginnings, slots = kafka.offsets_at(topic, 0), bundle.grid.slots()
    tails = {number: max(end - _TAIL_MESSAGES, beginnings[number]) for number, end in kafka.end_offsets(topic).items()}
    records = [record for batch in kafka.read(topic, tails, until_end=True) for record in batch]
    times = [
        decode_messages([record.value for record in records if record.partition == number], slots).readings["time"]
        for number in tails
    ]
    return max((int(median_low(own)) for own in times if len(own)), default=NEVER)
