"""Which alarms are open, from the messages of an alarm topic."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from plantwatch.alarms.message import Alarm
from plantwatch.ingest.times import format_time, parse_time


def read_alarm(message: bytes | None) -> Alarm | None:
    """None for what is no alarm, such as a tombstone."""
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        return msgspec.json.decode(message or b"", type=Alarm)
    return None


def open_alarms(alarms: Iterable[Alarm]) -> list[Alarm]:
    """Each one's latest message."""
    return [alarm for alarm in {alarm.id: alarm for alarm in alarms}.values() if alarm.state != "closed"]


def closing(alarm: Alarm, time: int) -> Alarm:
    """For an alarm whose job has ended."""
    time = max(time, parse_time(alarm.time))
    peak, duration = alarm.peak or alarm.score, (time - parse_time(alarm.started)) / 1000
    return msgspec.structs.replace(alarm, state="closed", time=format_time(time), score=peak, duration=duration)
