"""Some partitions' way from readings to alarms, and its state as a snapshot and the steps since."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from plantwatch.alarms.message import Alarm
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detection
from plantwatch.detector.monitor import Monitor
from plantwatch.flink_jobs.job import Origin
from plantwatch.flink_jobs.reports import Condition, Score, Unscored
from plantwatch.flink_jobs.vitals import Vitals
from plantwatch.ingest.closing import Moment, TickCloser
from plantwatch.ingest.grid import Ticks
from plantwatch.ingest.readings import READING, Readings
from plantwatch.ingest.ticks import WideTable
from plantwatch.ingest.times import FOREVER, NEVER, format_time


class Step(msgspec.Struct, array_like=True):
    readings: bytes
    moment: Moment | None  # None only stores the readings
    end: int = NEVER  # the time of the input's last readings, once all are read


@dataclass
class Outcome:
    too_early: Readings
    late: int = 0
    alarms: list[Alarm] = field(default_factory=list)
    unscored: list[Unscored] = field(default_factory=list)
    runs: list[tuple[Ticks, Detection]] = field(default_factory=list)
    inference_microseconds: int = 0

    @property
    def ticks(self) -> int:
        return sum(detection.scores.size for _, detection in self.runs)


class Shard:
    """Deterministic: the same steps from the same snapshot give the same state."""

    def __init__(
        self, bundle: Bundle, partitions: slice, device: str, threads: int, origin: Origin | None = None
    ) -> None:
        first_tick, covered_until = (origin.first_tick, origin.covered_until) if origin else (NEVER, NEVER)
        self.monitor = Monitor(bundle, partitions, device, threads)
        self.grid, self._first_tick, self._began = self.monitor.grid, first_tick, origin.began if origin else 0
        if first_tick != NEVER:
            self.monitor.silences.begin_after(first_tick + (bundle.warm_up - 1) * self.grid.period)
        self.names = [partition.name for partition in bundle.manifest.partitions[partitions]]
        self.closer = TickCloser(self.grid, max(first_tick - self.grid.period, NEVER))
        self.table = WideTable(self.grid)
        self.vitals = Vitals(bundle.grid.select(partitions), self.names, covered_until)

    def step(self, step: Step) -> Outcome:
        self.closer.add(np.frombuffer(step.readings, READING))
        if step.moment is None:
            return Outcome(np.empty(0, READING))
        readings, effective, too_early = self.closer.close(step.moment)
        times = readings["time"]
        late = (times <= effective - self.grid.period) & (times >= self._first_tick)
        outcome = Outcome(too_early, int(np.count_nonzero(late)))
        for run in self.table.extend(readings, effective) if len(readings) else ():
            began = time.perf_counter_ns()
            outcome.runs += self.monitor.step(run)
            outcome.inference_microseconds += (time.perf_counter_ns() - began) // 1000
        for ticks, detection in outcome.runs:
            outcome.alarms += detection.alarms
            outcome.unscored += self.vitals.note(ticks, detection.scores)
        outcome.alarms += (
            self.monitor.end(step.end) if step.moment.watermark == FOREVER else self._silences(step.moment)
        )
        return outcome

    def scores(self, outcome: Outcome) -> Iterator[Score]:
        for ticks, detection in outcome.runs:
            for row, tick in np.argwhere(~np.isnan(detection.scores)).tolist():
                moment = format_time(ticks.start[row] + tick * self.grid.period)
                score, alarm = float(detection.scores[row, tick]), bool(detection.active[row, tick])
                yield Score(self.names[ticks.partitions[row]], moment, score, alarm)

    def condition(self, arrived_until: int) -> Condition:
        quiet = np.where(self.monitor.silences.is_open, FOREVER, arrived_until - self.closer.last_arrivals())
        return self.vitals.condition(self.table.last_tick, quiet)

    def snapshot(self) -> bytes:
        arrays: dict[str, NDArray[Any]] = {
            f"{prefix}/{name}": np.ascontiguousarray(array)
            for prefix, part in self._parts().items()
            for name, array in part.snapshot().items()
        }
        return safetensors.numpy.save(arrays)

    def restore(self, snapshot: bytes | None, steps: Iterable[Step]) -> None:
        """The steps' alarms were published when they were first taken."""
        if snapshot:
            arrays = safetensors.numpy.load(snapshot)
            for prefix, part in self._parts().items():
                own = {name: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
                part.restore({name.removeprefix(f"{prefix}/"): array for name, array in own.items()})
        for step in steps:
            self.step(step)

    def _silences(self, moment: Moment) -> list[Alarm]:
        """By Kafka's timestamps, which only move on while the broker confirms that nothing is unread."""
        silences = self.monitor.silences

        def quiet(with_waiting: bool) -> NDArray[np.int64]:
            heard = np.maximum(self.closer.last_arrivals(with_waiting), self._began)
            since = moment.watermark - moment.lateness - self.grid.period - heard
            return np.where(since > silences.patience, since, 0)

        return silences.open(quiet(True)) if silences.is_due(quiet(False)).any() else []

    def _parts(self) -> dict[str, TickCloser | WideTable | Monitor | Vitals]:
        return {"closer": self.closer, "table": self.table, "monitor": self.monitor, "vitals": self.vitals}
