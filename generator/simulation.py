"""One stretch of a simulated plant's life, with its faults."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from plantwatch.generator.faults import Fault, plan_faults, run_with_faults
from plantwatch.generator.plant import Plant, Rows
from plantwatch.generator.reporting import Reporting, report
from plantwatch.ingest.readings import Readings, make_readings


class SimulationSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    sensors: Annotated[int, msgspec.Meta(ge=3)] = 200
    ticks: Annotated[int, msgspec.Meta(ge=1)] = 5000
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    start: int = 1_767_225_600_000  # 2026-01-01T00:00:00Z, in epoch milliseconds
    period: Annotated[int, msgspec.Meta(ge=1)] = 60_000  # so that a few thousand ticks hold whole days
    faults: Annotated[int, msgspec.Meta(ge=0)] = 0
    reporting: Reporting = "every-tick"

    @property
    def first_tick(self) -> int:
        """Ticks fall on multiples of the period, as a bundle's do."""
        return self.start + -self.start % self.period

    @property
    def end(self) -> int:
        """The `start` of the stretch that follows this one."""
        return self.first_tick + self.ticks * self.period


@dataclass(frozen=True, eq=False)
class Simulation:
    """Nothing is computed until the rows are asked for, and they are the same each time."""

    settings: SimulationSettings
    plant: Plant
    faults: tuple[Fault, ...]

    def rows(self) -> Iterator[Rows]:
        settings = self.settings
        chunks = run_with_faults(self.plant, self.faults, settings.first_tick, settings.ticks, settings.period)
        return report(chunks, self.plant, settings.period, settings.reporting)

    def table(self) -> Rows:
        """All the rows at once."""
        times, values = zip(*self.rows(), strict=True)
        return Rows(np.concatenate(times), np.concatenate(values))

    def readings(self) -> Iterator[Readings]:
        """The rows as a history gives its readings: in order of time, with `sensor` an index into the plant's."""
        for times, values in self.rows():
            ticks, sensors = np.nonzero(~np.isnan(values))
            yield make_readings(sensors, times[ticks], values[ticks, sensors])


def simulate(settings: SimulationSettings) -> Simulation:
    plant = Plant.design(settings.sensors, settings.seed)
    faults = plan_faults(plant, settings.faults, settings.first_tick, settings.ticks, settings.period)
    return Simulation(settings, plant, faults)
