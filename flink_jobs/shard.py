"""Some partitions' way from readings to alarms, and its state as a snapshot and the steps since."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from plantwatch.alarms.message import Alarm
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detector
from plantwatch.ingest.closing import Moment, TickCloser
from plantwatch.ingest.readings import READING, Readings, tick_of
from plantwatch.ingest.ticks import WideTable


class Step(msgspec.Struct, array_like=True):
    readings: bytes
    moment: Moment | None  # None only stores the readings


class Outcome(NamedTuple):
    alarms: list[Alarm]
    too_early: Readings
    ticks: int = 0
    late: int = 0


class Shard:
    """Deterministic: the same steps from the same snapshot give the same state."""

    def __init__(self, bundle: Bundle, partitions: slice, device: str, threads: int) -> None:
        self.grid = bundle.grid.select(partitions)
        self.closer = TickCloser(self.grid)
        self.table = WideTable(self.grid)
        self.detector = Detector(bundle, partitions, device, threads)

    def step(self, step: Step) -> Outcome:
        self.closer.add(np.frombuffer(step.readings, READING))
        if step.moment is None:
            return Outcome([], np.empty(0, READING))
        readings, effective, too_early = self.closer.close(step.moment)
        alarms, ticks = [], 0
        for run in self.table.extend(readings, effective) if len(readings) else ():
            alarms += self.detector.step(run).alarms
            ticks += run.values[..., 0].size
        late = np.count_nonzero(effective != tick_of(readings["time"], self.grid.period))
        return Outcome(alarms, too_early, ticks, late)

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

    def _parts(self) -> dict[str, TickCloser | WideTable | Detector]:
        return {"closer": self.closer, "table": self.table, "detector": self.detector}
