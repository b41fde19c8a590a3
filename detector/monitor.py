"""The detector on a plant as it really runs: with downtime that it must not judge, and silence that it cannot."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantwatch.alarms.message import Alarm
from plantwatch.detector.bundle import Arrays, Bundle
from plantwatch.detector.detector import Detection, Detector
from plantwatch.detector.silence import Silences
from plantwatch.ingest.grid import Ticks


class Monitor:
    """It takes the ticks of `grid`, in which the sensors that downtime depends on lead every partition."""

    def __init__(
        self, bundle: Bundle, partitions: slice = slice(None), device: str = "auto", threads: int | None = None
    ) -> None:
        self.grid, self._downtime = bundle.input_grid.select(partitions), bundle.downtime
        self.detector = Detector(bundle, partitions, device, threads)
        self.silences = Silences(bundle.manifest.partitions[partitions], self.grid, self._downtime, bundle.id)

    def step(self, ticks: Ticks) -> Iterator[tuple[Ticks, Detection]]:
        """Pieces of the ticks, with the bundle's own columns, and what was found in each."""
        shared, period = len(self._downtime.sensors), self.grid.period
        times = ticks.start[:, None] + period * np.arange(ticks.values.shape[1])
        stopped = self._downtime.is_met(ticks.values[..., :shared])
        reported = np.ones_like(stopped) if ticks.reported is None else ticks.reported
        paused = self._downtime.covers(times, ticks.values[..., :shared])
        if shared:  # their readings make ticks even for a partition that has a gap
            paused |= self.silences.gaps(ticks.partitions, times, reported | stopped)
        changes = np.flatnonzero(np.diff(paused).any(0)) + 1
        for first, stop in pairwise([0, *changes.tolist(), paused.shape[1]]):
            for is_paused in np.unique(paused[:, first]):
                rows, span = paused[:, first] == is_paused if paused.any() else slice(None), slice(first, stop)
                values = ticks.values[rows, span, shared:]
                piece = Ticks(ticks.partitions[rows], times[rows, first], values, reported[rows, span])
                detection = self._pause(piece) if is_paused else self.detector.step(piece)
                detection.alarms[:0] = self.silences.step(piece, reported[rows, span], stopped[rows, span])
                yield piece, detection

    def end(self, time: int) -> list[Alarm]:
        """The input ends at this time, so a partition whose readings ended far sooner is silent."""
        return self.silences.open(time - self.silences.last)

    def snapshot(self) -> Arrays:
        return self.detector.snapshot() | {f"silence.{name}": array for name, array in self.silences.state.items()}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.detector.restore(arrays)
        for name, array in self.silences.state.items():
            array[:] = arrays[f"silence.{name}"]

    def _pause(self, ticks: Ticks) -> Detection:
        """To the detector it is a gap, so the start-up that follows falls into a warm-up."""
        alarms = [alarm for row in ticks.partitions.tolist() for alarm in self.detector.restart(row)]
        unscored = np.full(ticks.values.shape[:2], np.nan)
        return Detection(alarms, unscored, np.zeros(unscored.shape, np.bool_), unscored)
