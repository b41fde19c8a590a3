"""Faults: where and when they are planted, what each does to the readings, and the truth file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.generator.plant import DECIMALS, Jam, Plant, Rows, Sensor
from plantwatch.ingest.times import format_time

Kind = Literal["spike", "offset", "drift", "frozen", "noise", "dropout", "stuck_actuator", "broken_relation"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# In ticks.
WARM_UP = 150  # a detector is still filling its window
DURATION = (40, 80)
SPIKE_DURATION = 3
ROOMY_SLOT = 80  # with less than this for a fault and the calm after it, faults in different units overlap
TIGHTEST_SLOT = 24
FADE = 5

# In widths of the sensor's normal range.
SIZES: dict[Kind, tuple[float, float]] = {
    "spike": (1.0, 1.6),
    "offset": (0.4, 0.7),
    "drift": (0.8, 1.2),
    "noise": (0.2, 0.3),
}


@dataclass(frozen=True)
class Fault:
    kind: Kind
    sensors: tuple[str, ...]  # the one at fault comes first
    start: int  # epoch milliseconds of its first tick
    end: int  # and of its last
    size: float = 0.0  # of a spike, offset, drift or noise, in widths of the sensor's normal range


def plan_faults(plant: Plant, count: int, start: int, ticks: int, period: int) -> tuple[Fault, ...]:
    """Spread faults evenly over a stretch, taking the kinds and the units in turn."""
    if not count:
        return ()
    units, sensors = plant.units, dict(zip(plant.names, plant.sensors, strict=True))
    room = ticks - WARM_UP
    abreast = min(len(units), -(-count // max(room // ROOMY_SLOT, 1)))
    slots = -(-count // abreast)
    slot = room // slots
    if slot < TIGHTEST_SLOT:
        needed = WARM_UP + -(-count // len(units)) * ROOMY_SLOT
        raise InputError(f"{ticks} ticks have no room for {count} faults: ask for fewer, or for --ticks {needed}.")

    rng = np.random.default_rng([plant.seed, start % 2**64, count])
    kind_order, unit_order = rng.permutation(len(KINDS)), rng.permutation(len(units))
    faults = []
    for number in range(count):
        kind = KINDS[kind_order[number % len(KINDS)]]
        unit = [sensors[name] for name in units[unit_order[number % len(units)]]]
        first = WARM_UP + number // abreast * slot + int(rng.integers(slot // 4))
        duration = SPIKE_DURATION if kind == "spike" else min(int(rng.integers(*DURATION)), slot // 2)
        size = rng.uniform(*SIZES[kind]) * rng.choice([-1, 1]) if kind in SIZES else 0.0
        began = start + first * period
        faults.append(Fault(kind, _victims(kind, unit, rng), began, began + (duration - 1) * period, float(size)))
    return tuple(sorted(faults, key=lambda fault: fault.start))


def _victims(kind: Kind, unit: list[Sensor], rng: np.random.Generator) -> tuple[str, ...]:
    if kind != "stuck_actuator":
        continuous = [sensor for sensor in unit if sensor.instrument.noise]
        return (continuous[rng.integers(len(continuous))].name,)
    valves = [sensor for sensor in unit if sensor.signal == "valve"]
    valve = valves[rng.integers(len(valves))]
    return valve.name, *(s.name for s in unit if s.stage == valve.stage and s.signal in ("level", "flow"))


def run_with_faults(plant: Plant, faults: Sequence[Fault], start: int, ticks: int, period: int) -> Iterator[Rows]:
    """As `Plant.run`. A stuck valve upsets the process itself; the other faults change only what a sensor reads."""
    columns = {name: column for column, name in enumerate(plant.names)}
    jams, distortions = [], []
    for fault in faults:
        column = columns[fault.sensors[0]]
        if fault.kind == "stuck_actuator":
            # The valve comes free early, so that the fault's span covers most of the tank's recovery.
            jams.append(Jam(plant.sensors[column].stage, fault.start, fault.start + (fault.end - fault.start) * 3 // 4))
        else:
            distortions.append(_Distortion(fault, column, period, *plant.normal_range(plant.sensors[column])))
    for rows in plant.run(start, ticks, period, jams):
        for distortion in distortions:
            distortion.apply(rows)
        yield rows


@dataclass
class _Distortion:
    fault: Fault
    column: int
    period: int
    low: float
    high: float
    first_value: float | None = None

    def apply(self, rows: Rows) -> None:
        during = (self.fault.start <= rows.times) & (rows.times <= self.fault.end)
        if during.any():
            age = (rows.times[during] - self.fault.start) // self.period
            rows.values[during, self.column] = np.round(self._distort(rows.values[during, self.column], age), DECIMALS)

    def _distort(self, true: NDArray[np.float64], age: NDArray[np.int64]) -> NDArray[np.float64] | float:
        duration = (self.fault.end - self.fault.start) // self.period + 1
        size = self.fault.size * (self.high - self.low)
        match self.fault.kind:
            case "spike" | "offset":
                return true + size
            case "drift":
                return true + size * (age + 1) / duration
            case "noise":
                return true + size * np.random.default_rng(self.fault.start % 2**64).standard_normal(duration)[age]
            case "frozen":
                self.first_value = float(true[0]) if self.first_value is None else self.first_value
                return self.first_value
            case "broken_relation":
                # It falls when it should rise, with no jump at either end and no value that is odd by itself.
                middle, reach = (self.high + self.low) / 2, (self.high - self.low) / 2
                mirrored = middle - reach * np.tanh((true - middle) / reach)
                return np.asarray(true + (mirrored - true) * (np.minimum(age + 1, duration - age) / FADE).clip(max=1))
            case _:  # a dropout
                return np.nan


def write_truth(faults: Iterable[Fault], path: Path) -> None:
    lines = [
        {"kind": fault.kind, "sensors": fault.sensors, "start": format_time(fault.start), "end": format_time(fault.end)}
        for fault in faults
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.Encoder().encode_lines(lines))
