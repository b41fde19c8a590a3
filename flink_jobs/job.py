"""What a job is to do, as plain data that reaches every process of it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from plantwatch.broker.client import Offsets

MAX_PARALLELISM = 128  # Flink's count of key groups, which a job's state can never change


class RunSettings(Struct, frozen=True, forbid_unknown_fields=True):
    topic: str = "readings"
    alarm_topic: str = "alarms"
    parallelism: Annotated[int, Meta(ge=1, le=MAX_PARALLELISM)] = 1
    shards: Annotated[int, Meta(ge=1, le=MAX_PARALLELISM)] | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    lateness: str = "5s"
    checkpoint_interval: str = "10s"

    @property
    def dead_letter_topic(self) -> str:
        return f"{self.topic}.dead-letters"

    @property
    def status_topic(self) -> str:
        return f"{self.alarm_topic}.status"

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.alarm_topic, self.dead_letter_topic, self.status_topic


class Origin(Struct, frozen=True):
    """What is fixed for the life of a job's state."""

    bundle: str
    topic_id: str
    shards: int
    offsets: Offsets  # where reading began
    live_offsets: Offsets  # readings before these only warm the detector up...
    warm_from: int  # ...and are skipped if their time is before this


class Job(Struct, frozen=True):
    run: str  # tells this run's status messages from those of others
    bundle: str  # its folder
    brokers: str
    settings: RunSettings
    origin: Origin
    until: Offsets | None  # where to stop, if anywhere


def shard_partitions(shard: int, shards: int, partitions: int) -> slice:
    return slice(shard * partitions // shards, (shard + 1) * partitions // shards)
