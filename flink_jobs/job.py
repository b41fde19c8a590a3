"""What a job is to do, as plain data that reaches every process of it."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from plantwatch.broker.client import Kafka
from plantwatch.broker.feed import Feed, Splits
from plantwatch.ingest.messages import MessageSettings
from plantwatch.ingest.times import NEVER

MAX_PARALLELISM = 128  # Flink's count of key groups, which a job's state can never change


class RunSettings(Struct, frozen=True, forbid_unknown_fields=True):
    topic: str = "readings"  # or several, separated by commas; * stands for any text
    alarm_topic: str = "alarms"
    score_topic: str | None = None
    parallelism: Annotated[int, Meta(ge=1, le=MAX_PARALLELISM)] = 1
    shards: Annotated[int, Meta(ge=1, le=MAX_PARALLELISM)] | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    lateness: str = "5s"
    checkpoint_interval: str = "10s"
    delivery: Literal["at-least-once", "exactly-once"] = "at-least-once"
    metrics_port: Annotated[int, Meta(ge=1, le=65535)] | None = None  # of a local job
    flink: dict[str, str | int | float | bool] = {}  # Flink's own settings, which win over ours

    @property
    def job_name(self) -> str:
        return f"plantwatch-{self.alarm_topic}"

    @property
    def dead_letter_topic(self) -> str:
        return f"{self.alarm_topic}.dead-letters"

    @property
    def status_topic(self) -> str:
        return f"{self.alarm_topic}.status"

    @property
    def journal_topic(self) -> str:
        return f"{self.alarm_topic}.journal"

    @property
    def outputs(self) -> list[str]:
        always = [self.alarm_topic, self.dead_letter_topic, self.status_topic, self.journal_topic]
        return [*always, self.score_topic] if self.score_topic else always

    def feed(self, kafka: Kafka) -> Feed:
        # Two jobs that read each other's dead letters would never end.
        return Feed(kafka, self.topic, excluded=(*self.outputs, "*.dead-letters"))


class Origin(Struct, frozen=True):
    """What is fixed for the life of a job's state."""

    id: str
    bundle: str
    topic: str  # as in the settings
    topic_ids: dict[str, str]
    shards: int
    offsets: Splits  # where reading began
    first_tick: int = NEVER  # readings before it only set the held values
    covered_until: int = NEVER  # the last tick that the job before this one scored
    began: int = 0  # the Kafka timestamp of `offsets`, where there is a `first_tick`

    def repeats(self, other: "Origin") -> bool:
        """Whether it raises the other's alarms again."""
        return all(
            getattr(self, name) == getattr(other, name) for name in ("bundle", "topic_ids", "offsets", "first_tick")
        )


class Job(Struct, frozen=True):
    run: str  # tells this run's status messages from those of others
    bundle: str  # its folder, as the workers see it
    brokers: str
    kafka_config: str | None
    settings: RunSettings
    messages: MessageSettings
    origin: Origin
    until: Splits | None  # where to stop, if anywhere
    until_time: int = NEVER  # of the readings there

    @property
    def group(self) -> str:
        """Its offsets tell the source where to begin, and later show the lag to Kafka's tools."""
        return f"{self.settings.job_name}-{self.origin.id}"

    def kafka(self) -> Kafka:
        return Kafka(self.brokers, Path(self.kafka_config) if self.kafka_config else None)


def shard_partitions(shard: int, shards: int, partitions: int) -> slice:
    return slice(shard * partitions // shards, (shard + 1) * partitions // shards)
