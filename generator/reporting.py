"""Which readings a gateway passes on: all of them, each instrument's at its own rate, or only the changes."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from plantwatch.generator.plant import DECIMALS, Plant, Rows

Reporting = Literal["every-tick", "mixed", "on-change"]

RESOLUTION = 3  # standard deviations of noise in the smallest change that is reported


def report(chunks: Iterable[Rows], plant: Plant, period: int, reporting: Reporting) -> Iterator[Rows]:
    """Blank the readings that are not sent. Every sensor reports at the first tick, so that each has a value."""
    match reporting:
        case "every-tick":
            return iter(chunks)
        case "mixed":
            return _at_mixed_rates(chunks, plant, period)
        case "on-change":
            return _on_change(chunks, plant)


def _at_mixed_rates(chunks: Iterable[Rows], plant: Plant, period: int) -> Iterator[Rows]:
    intervals = period * np.array([sensor.instrument.interval for sensor in plant.sensors])
    for number, (times, values) in enumerate(chunks):
        due = times[:, None] % intervals == 0
        due[0] |= number == 0
        yield Rows(times, np.where(due, values, np.nan))


def _on_change(chunks: Iterable[Rows], plant: Plant) -> Iterator[Rows]:
    steps = np.array([RESOLUTION * s.instrument.noise * s.instrument.full_scale or 1 for s in plant.sensors])
    last = np.full(len(steps), np.nan)
    for times, values in chunks:
        coarse = ((values / steps).round() * steps).round(DECIMALS)
        yield Rows(times, np.where(coarse == np.vstack([last, coarse[:-1]]), np.nan, coarse))
        last = coarse[-1]
