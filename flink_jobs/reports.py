"""What the job publishes beside alarms. docs/operations.md describes each."""

from msgspec import Struct

from plantwatch.broker.feed import Splits

NAMED = 10  # of a list that may be long


class DeadLetter(Struct, frozen=True):
    """A message that could not be used. The topic, Kafka partition and offset find the original."""

    reason: str
    topic: str
    partition: int
    offset: int
    message: str | None  # its beginning


class Score(Struct, frozen=True):
    partition: str
    time: str
    score: float
    alarm: bool


class Unscored(Struct, frozen=True, tag="unscored", tag_field="event"):
    """A partition's ticks that had no score: a gap, and the warm-up after it."""

    partition: str
    first: str
    last: str


class Counts(Struct):
    """Since the job's state began."""

    readings: int = 0
    ticks: int = 0  # summed over partitions
    late: int = 0
    unknown: int = 0  # readings of sensors outside the bundle
    dead_letters: int = 0
    lost: int = 0  # offsets that retention deleted before they were read
    open_alarms: int = 0
    inference_microseconds: int = 0


class Some(Struct, frozen=True):
    count: int
    names: list[str]  # the first of them


class Condition(Struct, frozen=True):
    """Of a shard's partitions."""

    sensors: int
    scored_sensors: int  # those with a value at the latest tick of a partition that is being scored
    scored_until: int  # the last tick that all have closed, the silent ones apart; negative before the first
    warming_up: Some
    silent: Some
    drifted: Some


class Status(Struct, frozen=True):
    """One shard's progress. Times are epoch milliseconds."""

    run: str
    bundle: str
    shard: int
    shards: int
    time: int
    device: str
    counts: Counts
    condition: Condition
    offsets: Splits  # of the next messages to read
    watermark: int  # the Kafka timestamp up to which all is read
    waiting: int  # readings whose ticks are still open
    unknown_names: list[str]
    finished: bool  # everything up to the job's end is scored
