"""Alarms for partitions that have gone quiet for longer than their values hold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from plantwatch.alarms.message import Alarm, State
from plantwatch.detector.downtime import Downtime
from plantwatch.ingest.grid import Grid, Ticks
from plantwatch.ingest.times import NEVER, format_time
from plantwatch.partitioner.partitions import Partition

# Of a live feed, in milliseconds. It grows for one that delivers late but whole, as a gateway that sends in bursts.
LEAST_PATIENCE, MOST_PATIENCE, GROWTH = 30_000, 3_600_000, 4


class Silences:
    def __init__(self, partitions: Sequence[Partition], grid: Grid, downtime: Downtime, bundle: str) -> None:
        self._partitions, self._downtime, self._bundle = partitions, downtime, bundle
        self._period, self._hold = grid.period, grid.partition_hold // grid.period * grid.period
        self.last = np.full(len(partitions), NEVER)  # the last tick with a reading; NEVER while a condition holds
        self._answers_after = NEVER
        self._started = np.full(len(partitions), NEVER)  # of the open alarm
        self.patience = np.full(len(partitions), LEAST_PATIENCE)
        self.state = {"last": self.last, "started": self._started, "patience": self.patience}

    @property
    def is_open(self) -> NDArray[np.bool_]:
        return np.asarray(self._started != NEVER)

    def begin_after(self, tick: int) -> None:
        """Readings are expected from the next tick on, and what came before is not this monitor's to report."""
        self.last[:] = self._answers_after = tick

    def gaps(self, rows: NDArray[np.int64], times: NDArray[np.int64], heard: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """[partition, tick]: where nothing has been heard for longer than the hold."""
        latest = np.maximum.accumulate(np.where(heard, times, self.last[rows, None]), axis=1)
        return np.asarray(times - latest > self._hold[rows, None])

    def step(self, ticks: Ticks, reported: NDArray[np.bool_], stopped: NDArray[np.bool_]) -> list[Alarm]:
        """A reading ends a silence. In a file or a backlog it is also the first sign that there was one.

        A tick that is `stopped` by a condition of downtime needs no reading.
        """
        fresh = self.last[ticks.partitions] == NEVER
        self.last[ticks.partitions[fresh]] = np.maximum(ticks.start[fresh] - self._period, self._answers_after)
        signs = reported | stopped
        heard, length = np.flatnonzero(signs.any(1)), signs.shape[1]
        rows, first = ticks.partitions[heard], ticks.start[heard] + self._period * signs[heard].argmax(1)
        quiet = np.zeros(len(self.last), np.int64)
        quiet[ticks.partitions] = ticks.start + (length - 1) * self._period - self.last[ticks.partitions]
        quiet[rows] = first - self._period - self.last[rows]
        alarms, ending = self.open(quiet), self.is_open[rows]
        for row, time in zip(rows[ending].tolist(), first[ending].tolist(), strict=True):
            alarms.append(self._message(row, "closed", max(time, int(self._started[row]))))
            if quiet[row] <= self._hold[row]:
                self.patience[row] = min(GROWTH * max(self.patience[row], self._hold[row]), MOST_PATIENCE)
        last = ticks.start[heard] + self._period * (length - 1 - signs[heard, ::-1].argmax(1))
        self.last[rows] = np.where(stopped[heard, -1], NEVER, np.maximum(last, self._answers_after))
        self._started[rows] = NEVER
        return alarms

    def is_due(self, quiet: NDArray[np.int64]) -> NDArray[np.bool_]:
        """`quiet` is the time after each partition's last tick that is known to have no reading."""
        return np.asarray((quiet > self._hold) & (self.last != NEVER) & ~self.is_open)

    def open(self, quiet: NDArray[np.int64]) -> list[Alarm]:
        alarms = []
        for row in np.flatnonzero(self.is_due(quiet)).tolist():
            started = self._downtime.planned_until(int(self.last[row]) + self._period)
            if self.last[row] + quiet[row] >= started + self._hold[row]:
                self._started[row] = started
                alarms.append(self._message(row, "open", started))
        return alarms

    def _message(self, row: int, state: State, time: int) -> Alarm:
        partition, started = self._partitions[row], int(self._started[row])
        return Alarm(
            id=f"{partition.name}/{format_time(started)}/silence",
            state=state,
            kind="silence",
            partition=partition.name,
            location=partition.location,
            started=format_time(started),
            time=format_time(time),
            score=1.0,
            sensors=(),
            bundle=self._bundle,
            peak=1.0,
            duration=(time - started) / 1000,
        )
