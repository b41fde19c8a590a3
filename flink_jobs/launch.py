"""What comes before a job starts, here or on a cluster: its checks, origin, topics and record."""

import re
import time
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from plantwatch.alarms.ledger import closing, open_alarms, read_alarm
from plantwatch.broker.client import Kafka
from plantwatch.broker.jars import find_java, jar_folder
from plantwatch.detector.bundle import Bundle
from plantwatch.errors import InputError
from plantwatch.flink_jobs.board import HEARTBEAT_MS, StatusBoard
from plantwatch.flink_jobs.job import Job, Origin, RunSettings
from plantwatch.flink_jobs.journal import Journal, Started, Stopped
from plantwatch.flink_jobs.origin import Start, plan_origin
from plantwatch.flink_jobs.preview import Preview
from plantwatch.ingest.messages import MessageSettings
from plantwatch.ingest.times import NEVER, format_time, parse_duration, parse_time

_STATUS_TOPIC = {"cleanup.policy": "compact", "segment.bytes": str(16 * 2**20)}
_JOURNAL_TOPIC = {"retention.ms": "-1"}
_START_MS = 60_000  # within which a job that starts is heard


@dataclass
class Launch:
    bundle_path: Path
    kafka: Kafka
    settings: RunSettings
    messages: MessageSettings = field(default_factory=MessageSettings)
    start: Start | None = None  # counts only where there is nothing to resume
    until_end: bool = False

    def __post_init__(self) -> None:
        """Checks what would otherwise fail in a worker, much later."""
        self.bundle, self.feed = Bundle.load(self.bundle_path), self.settings.feed(self.kafka)
        find_java()
        jar_folder("connector")
        parse_duration(self.settings.lateness)
        parse_duration(self.settings.checkpoint_interval)
        topics = [*self.feed.names, *self.settings.outputs]
        if twice := [topic for topic in topics if topics.count(topic) > 1]:
            raise InputError(f"The topic {twice[0]!r} has two uses: change --alarm-topic or --score-topic.")
        self.topic_ids = self.feed.topic_ids()
        self.preview = Preview(self.feed, self.bundle.grid.slots(), self.messages)

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.kafka, self.settings)

    def last_word(self) -> StatusBoard:
        """Of the job that wrote to the alarm topic before."""
        return StatusBoard(self.kafka, self.settings.status_topic).look_back()

    def check_origin(self, origin: Origin, place: object) -> None:
        """Refuses stored state that this job cannot go on from."""
        if origin.bundle != self.bundle.id:
            raise InputError(
                f"{place} holds the state of bundle {origin.bundle}, not {self.bundle.id}: "
                "give --take-over to change the bundle, or use a new --state."
            )
        remade = any(self.topic_ids.get(topic, known) != known for topic, known in origin.topic_ids.items())
        if origin.topic != self.settings.topic or remade:
            raise InputError(f"{place} holds the state of another topic, or of a deleted one: use a new --state.")
        if (last := self.journal.last_start) and last.origin.id != origin.id:
            raise InputError(
                f"Another job has written to {self.settings.alarm_topic!r} since the state in {place} was saved: "
                "give --take-over to go on from that job."
            )

    def prepare(self, origin: Origin | None, bundle_folder: str, is_alone: bool = False) -> Job:
        """A job that goes on from `origin`, or a new one. `is_alone` vouches that the job before has ended."""
        settings, kafka = self.settings, self.kafka
        messages = self.preview.settled()
        if self.start != "latest":
            self.preview.check_names()
        kafka.create_topic(settings.status_topic, 1, **_STATUS_TOPIC)
        kafka.create_topic(settings.journal_topic, 1, **_JOURNAL_TOPIC)
        for topic in settings.outputs:
            kafka.create_topic(topic)
        before = self.last_word()
        if not is_alone:
            self._refuse_rival(before)
        if origin is None:
            start = self.start or ("earliest" if self.until_end else "recent")
            last = self.journal.last_start.origin if self.journal.last_start else None
            origin = plan_origin(self.bundle, settings, self.preview, start, before, last)
            if not (last and origin.repeats(last)):
                self._close_orphans(origin)
        config = str(kafka.config.resolve()) if kafka.config else None
        until = (self.feed.end_offsets(), self.preview.newest_time()) if self.until_end else (None, NEVER)
        return Job(uuid.uuid4().hex, bundle_folder, kafka.brokers, config, settings, messages, origin, *until)

    def record_start(self, job: Job, state: str | None, resumed: bool) -> None:
        if not resumed:
            self.feed.commit(job.group, job.origin.offsets)
        # Flink's settings may hold secrets, and a table of names may be larger than a message.
        settings = msgspec.to_builtins(job.settings) | {"flink": sorted(job.settings.flink)}
        settings["messages"] = msgspec.to_builtins(job.messages) | {"names": len(job.messages.names)}
        self.journal.write(Started(now(), job.run, resumed, state, job.origin, settings))

    def record_stop(self, job: Job, savepoint: str | None) -> None:
        self.journal.write(Stopped(now(), job.run, savepoint))

    def _refuse_rival(self, before: StatusBoard) -> None:
        """A job that was killed leaves no word, so one that spoke or started a moment ago is given time to speak."""
        last, heard = self.journal.last_start, dict(before.shards)
        if last is None or self.journal.stop_of(last.run):
            return
        spoken = [status.time for status in heard.values() if status.run == last.run]
        sign, patience = (max(spoken), 4 * HEARTBEAT_MS) if spoken else (parse_time(last.time), _START_MS)
        deadline = min(sign / 1000, time.time()) + patience / 1000
        for _ in before.follow():
            if before.shards != heard:
                raise InputError(
                    f"A job with bundle {last.origin.bundle} is writing to {self.settings.alarm_topic!r}: "
                    "stop it first, or run in its shadow with another --alarm-topic."
                )
            if time.time() > deadline:
                return

    def _close_orphans(self, origin: Origin) -> None:
        """The new job knows nothing of the alarms that are open."""
        batches = self.kafka.read(self.settings.alarm_topic, until_end=True)
        left = open_alarms(filter(None, (read_alarm(record.value) for batch in batches for record in batch)))
        ends = [closing(alarm, origin.covered_until + self.bundle.grid.period) for alarm in left]
        if ends:
            self.kafka.publish(self.settings.alarm_topic, [(end.id, msgspec.json.encode(end)) for end in ends])


def now() -> str:
    return format_time(int(time.time()) * 1000)


def root_cause(trace: str) -> str | None:
    """The last error in a Java or Python stack trace."""
    causes = re.findall(r"^(?:Caused by: )?[\w.$]+(?:Error|Exception): (.+)", trace, re.MULTILINE)
    return causes[-1].strip().rstrip(".")[:300] if causes else None
