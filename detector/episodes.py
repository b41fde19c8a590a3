"""Ticks under alarm to the messages that open, update and close each episode."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.alarms.message import Alarm, Kind, State, Suspect
from plantwatch.detector.neighbours import NEIGHBOURS, Neighbours
from plantwatch.ingest.grid import Ticks
from plantwatch.ingest.times import format_time, parse_time
from plantwatch.partitioner.partitions import Partition

SUSPECTS = 5

# For a row and a tick of the call: a number for each sensor. It is asked only when there is a message to write.
Lookup = Callable[[int, int], NDArray[np.float64]]


class Verdict(NamedTuple):
    """Each is [partition, tick]."""

    score: NDArray[np.float64]
    active: NDArray[np.bool_]
    news: NDArray[np.bool_]  # the alarm has changed enough for an update


class Episodes:
    """The alarms of one kind: each partition has at most one open."""

    def __init__(
        self, kind: Kind, partitions: Sequence[Partition], neighbours: Neighbours, period: int, bundle: str
    ) -> None:
        self._neighbours = neighbours
        self._kind, self._partitions, self._period, self._bundle = kind, partitions, period, bundle
        self._open = np.zeros(len(partitions), np.bool_)
        self._started = np.zeros(len(partitions), np.int64)
        self._peak = np.zeros(len(partitions))
        self._suspects = np.zeros((len(partitions), SUSPECTS, 4 + NEIGHBOURS))  # column, value, expected, share, ...
        self.state = {"open": self._open, "started": self._started, "peak": self._peak, "suspects": self._suspects}

    def step(self, ticks: Ticks, verdict: Verdict, expected: Lookup, evidence: Lookup) -> list[Alarm]:
        alarms = []
        for index in np.flatnonzero(self._open[ticks.partitions] | verdict.active.any(1)).tolist():
            row, score, active = ticks.partitions[index], verdict.score[index], verdict.active[index]
            changes = np.diff(active, prepend=self._open[row]) | verdict.news[index] & active
            done = 0
            for tick in np.flatnonzero(changes).tolist():
                time = int(ticks.start[index]) + tick * self._period
                self._peak[row], done = np.fmax.reduce(score[done:tick], initial=self._peak[row]), tick
                if active[tick]:
                    self._rank(row, ticks.values[index, tick], expected(index, tick), evidence(index, tick))
                    alarms.append(self._raise(row, time, score[tick]))
                else:
                    alarms += self.close(row, time)
            self._peak[row] = np.fmax.reduce(score[done:], initial=self._peak[row])
        return alarms

    def close(self, row: int, time: int) -> list[Alarm]:
        """The closing message, if the partition has an alarm open. It names the sensors last reported."""
        if not self._open[row]:
            return []
        self._open[row] = False
        return [self._message(row, "closed", time, self._peak[row])]

    def _raise(self, row: int, time: int, score: float) -> Alarm:
        if self._open[row]:
            return self._message(row, "update", time, score)
        self._open[row], self._started[row], self._peak[row] = True, time, score
        return self._message(row, "open", time, score)

    def _rank(
        self, row: int, values: NDArray[np.float64], expected: NDArray[np.float64], evidence: NDArray[np.float64]
    ) -> None:
        evidence = evidence[: len(self._partitions[row].sensors)]
        shares = evidence / (evidence.sum() or 1)
        top = np.argsort(-shares, kind="stable")[:SUSPECTS]
        self._suspects[row] = 0
        others = self._neighbours.disagreeing(row, values, top)
        self._suspects[row, : len(top)] = np.column_stack([top, values[top], expected[top], shares[top], others])

    def _message(self, row: int, state: State, time: int, score: float) -> Alarm:
        partition, started = self._partitions[row], format_time(int(self._started[row]))
        suspects = [
            Suspect(
                partition.sensors[int(column)],
                _finite(value),
                _finite(expected),
                share,
                tuple(partition.sensors[int(other)] for other in others if other >= 0),
            )
            for column, value, expected, share, *others in self._suspects[row].tolist()
            if share > 0
        ]
        return Alarm(
            id=f"{partition.name}/{started}/{self._kind}",
            state=state,
            kind=self._kind,
            partition=partition.name,
            location=partition.location,
            started=started,
            time=format_time(time),
            score=float(score),
            sensors=tuple(suspects),
            bundle=self._bundle,
            peak=float(max(self._peak[row], score)),
            duration=(time - int(self._started[row])) / 1000,
        )


def alarm_order(alarm: Alarm) -> tuple[int, str]:
    return parse_time(alarm.time), alarm.id


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
