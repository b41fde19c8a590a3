"""What the job publishes beside alarms."""

from msgspec import Struct


class DeadLetter(Struct, frozen=True):
    """A message that could not be used. The topic, Kafka partition and offset find the original."""

    reason: str
    topic: str
    partition: int
    offset: int
    message: str | None  # its beginning


class Counts(Struct):
    """Since the job's state began."""

    readings: int = 0
    ticks: int = 0  # summed over partitions
    late: int = 0
    unknown: int = 0  # readings of sensors outside the bundle
    dead_letters: int = 0


class Status(Struct, frozen=True):
    """One shard's progress."""

    run: str
    shard: int
    shards: int
    time: int  # epoch milliseconds
    device: str
    counts: Counts
    scored_until: int  # the last tick that all its partitions have closed; negative before the first
    waiting: int  # readings whose ticks are still open
    finished: bool  # everything up to the job's end is scored
