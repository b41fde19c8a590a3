"""Let readings through no sooner than they are due. A sender that falls behind catches up."""

import time
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.readings import Readings

_LEAST_SLEEP = 0.005  # seconds; readings that fall due meanwhile are encoded together


def at_rate(chunks: Iterable[Readings], rate: float) -> Iterator[Readings]:
    """`rate` readings a second."""
    _check("rate", rate)

    def schedule() -> Iterator[tuple[Readings, NDArray[np.float64]]]:
        count = 0
        for chunk in chunks:
            yield chunk, (count + np.arange(len(chunk))) / rate
            count += len(chunk)

    return _when_due(schedule())


def at_speed(chunks: Iterable[Readings], speed: float, start: int) -> Iterator[Readings]:
    """`speed` times as fast as the readings' own times pass, counted from `start`."""
    _check("speed", speed)
    return _when_due((chunk, (chunk["time"].astype(np.float64) - start) / 1000 / speed) for chunk in chunks)


def _check(name: str, pace: float) -> None:
    if not pace > 0:
        raise InputError(f"A {name} of {pace:g} sends nothing: give one above zero, or none to send flat out.")


def _when_due(schedule: Iterable[tuple[Readings, NDArray[np.float64]]]) -> Iterator[Readings]:
    began = None
    for chunk, due in schedule:
        began = began or time.monotonic()
        sent = 0
        while sent < len(chunk):
            elapsed = time.monotonic() - began
            ready = int(due.searchsorted(elapsed, "right"))
            # An empty piece lets the sender notice a failure, however long the wait for the next reading.
            yield chunk[sent:ready]
            if ready == sent:
                time.sleep(min(max(due[sent] - elapsed, _LEAST_SLEEP), 1))
            sent = ready
