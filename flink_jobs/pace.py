"""How often a shard looks for ticks to close. It trades latency for throughput, and changes no result."""

import time

_BEHIND_TICKS, _BEHIND_MESSAGES = 3, 200_000
_BACKLOG_TICKS = 64
_MANY_WAITING = 200_000
_REST_NANOSECONDS = 300  # for each waiting reading: several times what it costs to look at it


class Pace:
    def __init__(self, shard_sensors: int, plant_sensors: int) -> None:
        self.unread = 0  # messages, at the broker's last word
        self._behind = max(_BEHIND_TICKS * plant_sensors, _BEHIND_MESSAGES)
        self._backlog_readings = _BACKLOG_TICKS * shard_sensors
        self._many = max(self._backlog_readings, _MANY_WAITING)
        self._left_waiting = self._rest_until = 0

    def is_due(self, waiting: int) -> bool:
        """At once while the job keeps up. In a backlog ticks gather, since many in one call are cheaper to score."""
        enough = self._left_waiting + self._backlog_readings if self.unread > self._behind else 0
        return waiting >= enough and not self._is_resting

    @property
    def is_crowded(self) -> bool:
        """Far more is waiting than a backlog gathers on purpose."""
        return self._left_waiting > self._many

    @property
    def room(self) -> int:
        """For parked readings. In a rest they would only pile up."""
        return 0 if self._is_resting else self._many

    def judged(self, left_waiting: int) -> None:
        # Each look goes over all that waits, so without a rest a long wait would cost its square.
        self._left_waiting = left_waiting
        if left_waiting > _MANY_WAITING:
            self._rest_until = time.monotonic_ns() + _REST_NANOSECONDS * left_waiting

    @property
    def _is_resting(self) -> bool:
        return time.monotonic_ns() < self._rest_until
