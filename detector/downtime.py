"""Planned downtime and known bad stretches: time ranges, and conditions on a sensor. They apply to the whole plant."""

import operator
import re
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.states import STATES
from plantwatch.ingest.times import parse_time

_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<=": operator.le, ">=": operator.ge}
_COMPARISONS |= {"<": operator.lt, ">": operator.gt}
_CONDITION = re.compile(rf"(.+?)\s*({'|'.join(_COMPARISONS)})\s*([^\s=<>]+)")


class Downtime:
    def __init__(self, rules: Iterable[str], known: Collection[str]) -> None:
        """Each rule is `START/END`, which leaves out its end, or such as `P101 == 0` for one of the `known` sensors."""
        self._ranges, self._tests, sensors = [], [], []
        for rule in rules:
            if match := _CONDITION.fullmatch(rule.strip()):
                if match[1] not in known:
                    raise InputError(f"The downtime {rule!r} needs the sensor {match[1]!r}, which is not modelled.")
                sensors.append(match[1])
                self._tests.append((_COMPARISONS[match[2]], _read_level(match[3], rule)))
            else:
                self._ranges.append(_read_range(rule))
        self.sensors = tuple(sensors)  # one for each condition

    def covers(self, times: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """`values` has the shape of `times`, then a column for each of `sensors`."""
        down = self.is_met(values)
        for start, end in self._ranges:
            down |= (start <= times) & (times < end)
        return down

    def is_met(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Where a condition holds. A missing value meets none."""
        met = np.zeros(values.shape[:-1], np.bool_)
        for column, (compare, level) in enumerate(self._tests):
            met |= compare(values[..., column], level) & ~np.isnan(values[..., column])
        return met

    def planned_until(self, time: int) -> int:
        """The first time from this one on that no range covers."""
        for start, end in sorted(self._ranges):
            time = end if start <= time < end else time
        return time


def _read_level(text: str, rule: str) -> float:
    try:
        return STATES[text.lower()] if text.lower() in STATES else float(text)
    except ValueError:
        raise InputError(
            f"The downtime {rule!r} compares with {text!r}: write a number, or a state such as Off."
        ) from None


def _read_range(rule: str) -> tuple[int, int]:
    start, slash, end = rule.partition("/")
    if not slash or parse_time(start) >= parse_time(end):
        raise InputError(f"{rule!r} is no downtime: write 2026-03-02T06:00Z/2026-03-04T18:00Z, or P101 == 0.")
    return parse_time(start), parse_time(end)
