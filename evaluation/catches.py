"""Which known faults the alarms caught, and which alarms no fault explains."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from plantwatch.alarms.message import Alarm
from plantwatch.ingest.times import FOREVER, parse_time
from plantwatch.partitioner.partitions import Partition


class KnownFault(Protocol):
    @property
    def sensors(self) -> tuple[str, ...]: ...
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...  # its last tick


class Catches(NamedTuple):
    delays: list[int | None]  # for each fault, milliseconds from its start to the alarm; None if it was missed
    false_alarms: int


def match_faults(faults: Sequence[KnownFault], alarms: Iterable[Alarm], partitions: Iterable[Partition]) -> Catches:
    """An alarm catches a fault if it is open during the fault, in a partition that has one of the fault's sensors."""
    home = {sensor: partition.name for partition in partitions for sensor in partition.sensors}
    episodes = {
        alarm.id: (
            alarm.partition,
            parse_time(alarm.started),
            parse_time(alarm.time) if alarm.state == "closed" else FOREVER,
        )
        for alarm in alarms
    }
    delays, unexplained = [], set(episodes)
    for fault in faults:
        homes = {home.get(sensor) for sensor in fault.sensors}
        catching = {
            alarm_id: max(opened - fault.start, 0)
            for alarm_id, (partition, opened, closed) in episodes.items()
            if partition in homes and opened <= fault.end and closed > fault.start
        }
        delays.append(min(catching.values(), default=None))
        unexplained -= catching.keys()
    return Catches(delays, len(unexplained))
