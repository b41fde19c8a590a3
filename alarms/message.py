"""An alarm as it is published: `msgspec.json.encode(alarm)` is one Kafka message, or one line of alarms.jsonl."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

State = Literal["open", "update", "closed"]
Kind = Literal["process", "sensor", "silence"]


class Suspect(Struct, frozen=True):
    """A sensor that an alarm points at."""

    name: str
    value: Annotated[float | None, Meta(description="What it read; null if it reported nothing.")]
    expected: Annotated[float | None, Meta(description="What it should have read; null during warm-up.")]
    share: Annotated[float, Meta(ge=0, le=1, description="Its part of the evidence.")]
    disagrees_with: Annotated[
        tuple[str, ...], Meta(description="Its neighbours in the graph whose values rule out its own, the worst first.")
    ] = ()


class Alarm(Struct, frozen=True):
    """One step of an episode in one partition. All the steps of an episode have the same id."""

    id: Annotated[str, Meta(description="partition/started/kind, and the Kafka key. A replay reproduces it.")]
    state: State
    kind: Kind
    partition: str
    location: str | None
    started: Annotated[str, Meta(description="The tick at which the episode opened, ISO 8601 in UTC.")]
    time: Annotated[str, Meta(description="The tick of this step, ISO 8601 in UTC.")]
    score: Annotated[float, Meta(description="1 is the threshold. When closed, the episode's peak.")]
    sensors: Annotated[tuple[Suspect, ...], Meta(description="Ranked by share.")]
    bundle: Annotated[str, Meta(description="The id of the bundle that raised it.")]
    peak: Annotated[float | None, Meta(description="The highest score of the episode so far.")] = None
    duration: Annotated[float | None, Meta(description="Seconds from `started` to `time`.")] = None
