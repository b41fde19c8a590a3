"""The lasting record of an alarm topic's jobs: each start and stop, and what went unscored."""

from collections.abc import Iterator
from typing import Any

import msgspec

from plantwatch.broker.client import Kafka
from plantwatch.flink_jobs.job import Origin, RunSettings
from plantwatch.flink_jobs.reports import Unscored


class Started(msgspec.Struct, frozen=True, tag="started", tag_field="event"):
    time: str
    run: str
    resumed: bool
    state: str | None  # the folder or URI of its checkpoints
    origin: Origin
    settings: dict[str, Any]


class Stopped(msgspec.Struct, frozen=True, tag="stopped", tag_field="event"):
    time: str
    run: str
    savepoint: str | None


Entry = Started | Stopped | Unscored


class Journal:
    def __init__(self, kafka: Kafka, settings: RunSettings) -> None:
        self._kafka, self._topic = kafka, settings.journal_topic
        decode = msgspec.json.Decoder(Entry).decode
        batches = kafka.read(self._topic, until_end=True) if kafka.holds_messages(self._topic) else iter(())
        self.entries: list[Entry] = [decode(record.value) for batch in batches for record in batch]

    @property
    def last_start(self) -> Started | None:
        return next(self.starts(), None)

    def starts(self) -> Iterator[Started]:
        """The newest first."""
        return (entry for entry in reversed(self.entries) if isinstance(entry, Started))

    def stop_of(self, run: str) -> Stopped | None:
        return next((entry for entry in self.entries if isinstance(entry, Stopped) and entry.run == run), None)

    def write(self, entry: Started | Stopped) -> None:
        self._kafka.publish(self._topic, [(entry.run, msgspec.json.encode(entry))])
        self.entries.append(entry)
