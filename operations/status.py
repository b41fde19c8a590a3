"""Whether an alarm topic's job is watching, from Kafka alone."""

import time
from statistics import median_low

import msgspec

from plantwatch.broker.client import Kafka
from plantwatch.broker.feed import Feed, Splits
from plantwatch.flink_jobs.board import HEARTBEAT_MS, StatusBoard
from plantwatch.flink_jobs.job import RunSettings
from plantwatch.flink_jobs.journal import Journal
from plantwatch.flink_jobs.reports import NAMED, Counts, Some, Status
from plantwatch.ingest.times import format_duration, format_time, parse_duration

LEAST_SCORED = 0.95  # of the bundle's sensors

_MISSED_HEARTBEATS = 6
_AGE_SAMPLE = 25  # unread messages, so that one wrong clock does not count


class Report(msgspec.Struct, frozen=True):
    problems: list[str]  # none if the job is healthy
    alive: bool
    heard: str
    bundle: str
    device: str
    topic: str
    behind_seconds: float
    unread: int
    scored_until: str | None
    sensors: int
    scored_sensors: int
    warming_up: Some
    silent: Some
    drifted: Some
    counts: Counts


def read_status(kafka: Kafka, alarm_topic: str, most_behind: int) -> Report | None:
    """None if no job has ever reported."""
    journal = Journal(kafka, RunSettings(alarm_topic=alarm_topic))
    if not (started := journal.last_start):
        return None
    settings = RunSettings(**{name: started.settings[name] for name in ("topic", "alarm_topic", "score_topic")})
    board = StatusBoard(kafka, settings.status_topic).look_back()
    if not board.shards:
        return None
    shards = list(board.shards.values())
    oldest, conditions = min(shards, key=lambda status: status.time), [status.condition for status in shards]
    patience = _MISSED_HEARTBEATS * HEARTBEAT_MS
    if started.settings["delivery"] == "exactly-once":  # a status then waits for its checkpoint
        patience += 2 * parse_duration(started.settings["checkpoint_interval"])
    stopped, quiet = journal.stop_of(oldest.run), time.time_ns() // 1_000_000 - oldest.time
    alive = not stopped and quiet <= patience and board.is_whole

    unread, behind = _backlog(settings.feed(kafka), shards, oldest.time + (0 if alive else quiet))
    sensors, scored = sum(each.sensors for each in conditions), sum(each.scored_sensors for each in conditions)
    problems = []
    if stopped:
        problems.append(f"The job was stopped at {stopped.time}.")
    elif not board.is_whole:
        problems.append(f"Only {len(shards)} of the job's {oldest.shards} shards have reported.")
    elif not alive:
        problems.append(f"The job is down: it has said nothing for {format_duration(quiet)}.")
    if behind > most_behind:
        problems.append(f"It is {format_duration(behind)} behind its topic.")
    if alive and scored < LEAST_SCORED * sensors:
        problems.append(f"It scores only {scored:,} of the bundle's {sensors:,} sensors.")
    return Report(
        problems=problems,
        alive=alive,
        heard=format_time(oldest.time),
        bundle=oldest.bundle,
        device=oldest.device,
        topic=settings.topic,
        behind_seconds=behind / 1000,
        unread=unread,
        scored_until=format_time(board.scored_until) if board.scored_until >= 0 else None,
        sensors=sensors,
        scored_sensors=scored,
        warming_up=_together([each.warming_up for each in conditions]),
        silent=_together([each.silent for each in conditions]),
        drifted=_together([each.drifted for each in conditions]),
        counts=board.counts,
    )


def _backlog(feed: Feed, shards: list[Status], moment: int) -> tuple[int, int]:
    """The offsets that were unread at the shards' last word, and how long the oldest had waited at `moment`."""
    ends = feed.end_offsets()
    read: Splits = {split: min(status.offsets.get(split, 0) for status in shards) for split in ends}
    following = {split: min(read[split] + _AGE_SAMPLE, end) for split, end in ends.items() if read[split] < end}
    stamps = [
        [record.timestamp for record in records if record.offset >= read[split]]
        for split, records in (feed.last_messages(_AGE_SAMPLE, following) if following else {}).items()
    ]
    behind = max((moment - median_low(own) for own in stamps if own), default=0)
    return sum(max(end - read[split], 0) for split, end in ends.items()), max(behind, 0)


def _together(parts: list[Some]) -> Some:
    return Some(sum(part.count for part in parts), [name for part in parts for name in part.names][:NAMED])
