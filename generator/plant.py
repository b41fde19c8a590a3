"""The plant's layout and instruments, and what they read over a stretch of its life."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.generator.process import SHOCKS, SIGNALS, advance, design_line

UNIT_SIZE = 50
UNITS_IN_AREA = 4
AREAS = ("intake", "filtration", "softening", "dosing", "storage", "distribution")
SETTLING = 400  # ticks simulated before a stretch, after which the state it began from no longer shows
CHUNK_READINGS = 2**21
CHUNK_TICKS = 1024
DECIMALS = 3
HOUR = 3_600_000


class Instrument(NamedTuple):
    tag: str
    full_scale: float = 1.0
    noise: float = 0.0  # standard deviation, as a fraction of the full scale; none on a discrete sensor
    interval: int = 1  # ticks between readings, where sensors report at mixed rates


INSTRUMENTS = {
    "level": Instrument("LIT{}", 2000, 0.002),
    "flow": Instrument("FIT{}", 120, 0.006),
    "valve": Instrument("FCV{}", 100, 0.004),
    "pressure": Instrument("PIT{}", 10, 0.004, interval=2),
    "current": Instrument("IIT{}", 60, 0.005, interval=2),
    "temperature": Instrument("TIT{}", 80, 0.003, interval=5),
    "dose": Instrument("AIT{}", 5, 0.005, interval=5),
    "pump_a": Instrument("P{}A"),
    "pump_b": Instrument("P{}B"),
    "bypass": Instrument("MV{}"),
}


class Sensor(NamedTuple):
    name: str
    location: str
    unit: int
    stage: int  # index into the plant's stages
    signal: str

    @property
    def instrument(self) -> Instrument:
        return INSTRUMENTS[self.signal]


class Rows(NamedTuple):
    """Consecutive ticks of the whole plant."""

    times: NDArray[np.int64]  # [tick], epoch milliseconds
    values: NDArray[np.float64]  # [tick, sensor]; NaN where a sensor sends no reading


class Jam(NamedTuple):
    """A stage's inlet valve does not move from `start` until before `end`, in epoch milliseconds."""

    stage: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Plant:
    seed: int
    sensors: tuple[Sensor, ...]
    stages: NDArray[np.void]

    @classmethod
    def design(cls, size: int, seed: int) -> "Plant":
        """A plant of exactly `size` sensors, in equal units of at most 50."""
        rng = np.random.default_rng([seed, size])
        sensors: list[Sensor] = []
        lines = []
        stages = 0
        for unit, members in enumerate(np.array_split(np.arange(size), -(-size // UNIT_SIZE))):
            repeat, area = divmod(unit // UNITS_IN_AREA, len(AREAS))
            location = f"{AREAS[area]}{repeat + 1 if repeat else ''}"
            for index in range(len(members)):
                stage, signal = index // len(SIGNALS), SIGNALS[index % len(SIGNALS)]
                name = INSTRUMENTS[signal].tag.format(100 * (unit + 1) + stage + 1)
                sensors.append(Sensor(name, location, unit, stages + stage, signal))
            lines.append(design_line(stage + 1, rng))
            stages += stage + 1
        return cls(seed, tuple(sensors), np.concatenate(lines))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sensor.name for sensor in self.sensors)

    @property
    def locations(self) -> dict[str, str]:
        return {sensor.name: sensor.location for sensor in self.sensors}

    @property
    def units(self) -> tuple[tuple[str, ...], ...]:
        """The names of the sensors that are coupled to each other: what a partitioner should find."""
        return tuple(tuple(s.name for s in unit) for _, unit in groupby(self.sensors, attrgetter("unit")))

    def normal_range(self, sensor: Sensor) -> tuple[float, float]:
        """Where a sensor reads 90% of the time, from a run of its unit alone."""
        first = np.flatnonzero(self.stages["first"][: sensor.stage + 1])[-1]
        last = sensor.stage + self.stages["last"][sensor.stage :].argmax()
        alone = Plant(self.seed, (sensor._replace(stage=sensor.stage - first),), self.stages[first : last + 1])
        low, high = np.quantile(np.concatenate([rows.values for rows in alone.run(0, 2400, HOUR)]), [0.05, 0.95])
        return float(low), float(high)

    def run(self, start: int, ticks: int, period: int, jams: Sequence[Jam] = ()) -> Iterator[Rows]:
        """Every sensor's reading at every tick, a bounded chunk at a time. `start` is a multiple of `period`."""
        picked = np.array([sensor.stage * len(SIGNALS) + SIGNALS.index(sensor.signal) for sensor in self.sensors])
        full_scale, noise = np.array([(s.instrument.full_scale, s.instrument.noise) for s in self.sensors]).T
        stages = self.stages.copy()
        size = min(max(CHUNK_READINGS // len(self.sensors), 1), CHUNK_TICKS)
        first, end = start // period, start // period + ticks
        # Chunks and their noise are tied to the calendar, not to `start`, so that stretches join without a seam.
        for chunk in range((first - SETTLING) // size, -(-end // size)):
            rng = np.random.default_rng([self.seed, len(self.sensors), chunk % 2**64])
            numbers = np.arange(chunk * size, (chunk + 1) * size)
            times = numbers * period
            stuck = np.zeros((size, len(stages)), np.bool_)
            for jam in jams:
                stuck[(jam.start <= times) & (times < jam.end), jam.stage] = True
            shocks = rng.standard_normal((size, len(stages), SHOCKS), np.float32)
            signals = advance(stages, numbers, times / HOUR % 24, shocks, stuck).reshape(size, -1)
            wanted = (first <= numbers) & (numbers < end)
            if wanted.any():
                measured = signals[:, picked] + noise * rng.standard_normal((size, len(picked)), np.float32)
                yield Rows(times[wanted], (full_scale * measured[wanted]).round(DECIMALS))
