"""Alarms that begin together are one incident. No shard sees another's alarms, so they are grouped by their reader."""

from collections.abc import Iterable

from plantwatch.alarms.message import Alarm
from plantwatch.ingest.times import parse_time

TOGETHER = 60_000  # milliseconds between two alarms' starts
LONGEST = 600_000  # from an incident's first start to its last: the span in which ISA-18.2 counts a flood


def incident_ids(alarms: Iterable[Alarm]) -> dict[str, str]:
    """For each alarm's `started`, its incident's id, which is the earliest of them. Their order does not matter."""
    ids, first, previous = {}, "", 0
    for started in sorted({alarm.started for alarm in alarms}, key=parse_time):
        time = parse_time(started)
        if not first or time - previous > TOGETHER or time - parse_time(first) > LONGEST:
            first = started
        ids[started], previous = first, time
    return ids
