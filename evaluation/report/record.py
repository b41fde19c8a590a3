"""What the report keeps of a backtest as it goes by. Its size does not grow with the history."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detection
from plantwatch.evaluation.metrics import Span
from plantwatch.evaluation.report.sensitivity import Sensitivity
from plantwatch.ingest.grid import Ticks
from plantwatch.ingest.readings import tick_of
from plantwatch.ingest.times import NEVER

BINS = 3600
GAPS = 1000  # the longest are kept


class Record:
    """Pass `add` to the backtest as its `watch`. A bin is some ticks' highest score, so that no peak is lost."""

    def __init__(self, bundle: Bundle, span: tuple[int, int]) -> None:
        grid = bundle.grid
        self.period, count = grid.period, len(grid.partitions)
        self.first, last = tick_of(np.array(span), self.period).tolist()
        self.end = last + self.period
        self.step = self.period * -((self.first - self.end) // (self.period * BINS))  # a bin's length
        bins = -((self.first - self.end) // self.step)
        self.peaks = np.full((count, bins), np.nan, np.float32)  # [partition, bin]
        self.ticks, self.active = np.zeros(count, np.int64), np.zeros(count, np.int64)  # [partition]
        self.missing = np.zeros((count, grid.width), np.int64)  # [partition, sensor]: ticks with no value
        self.sensitivity = Sensitivity(bundle)
        self._gaps: Counter[tuple[int, int]] = Counter()
        self._next = np.full(count, NEVER)

    def add(self, ticks: Ticks, detection: Detection) -> None:
        rows, length = ticks.partitions, ticks.values.shape[1]
        bins = (ticks.start[:, None] + self.period * np.arange(length) - self.first) // self.step
        scored = ~np.isnan(detection.scores)
        cells = (rows[:, None] * self.peaks.shape[1] + bins)[scored]
        np.fmax.at(self.peaks.ravel(), cells, detection.scores[scored].astype(np.float32))
        self.ticks[rows] += length
        self.active[rows] += detection.active.sum(1)
        self.missing[rows] += np.isnan(ticks.values).sum(1)

        due = self._next[rows]
        resumed = ticks.start != due
        self._gaps.update(zip(due[resumed].clip(self.first).tolist(), ticks.start[resumed].tolist(), strict=True))
        if len(self._gaps) > 2 * GAPS:
            self._gaps = Counter({gap: self._gaps[gap] for gap in _longest(self._gaps)})
        self._next[rows] = ticks.start + length * self.period
        self.sensitivity.add(rows, resumed, detection.current)

    def touched(self, spans: Iterable[Span]) -> NDArray[np.bool_]:
        """For each bin, whether any of the spans reaches into it."""
        flags = np.zeros(self.peaks.shape[1], np.bool_)
        for first, last in spans:
            flags[max((first - self.first) // self.step, 0) : max((last - self.first) // self.step + 1, 0)] = True
        return flags

    def gaps(self) -> list[tuple[int, int, int]]:
        """Stretches with no tick, the longest first: start, end and the number of partitions."""
        gaps = self._gaps + Counter((due, self.end) for due in self._next.clip(self.first).tolist())
        return [(start, end, gaps[start, end]) for start, end in _longest(gaps) if start < end]


def _longest(gaps: Counter[tuple[int, int]]) -> list[tuple[int, int]]:
    return sorted(gaps, key=lambda gap: gap[0] - gap[1])[:GAPS]
