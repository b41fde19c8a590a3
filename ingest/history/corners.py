"""Swinging-door compression, which keeps only the corners of each curve, undone.

Held like other readings, corners make a staircase, and a model that has learnt its steps is blind to most faults.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.ingest.history.rhythm import Series, longest_rest, usual_period
from plantwatch.ingest.readings import Readings, make_readings, tick_of
from plantwatch.ingest.times import NEVER

Integers = NDArray[np.int64]

_LEAST_READINGS = 12
_UNEVEN = 0.3  # the spread of the logarithms of the times between readings
_HIGHEST_STATE = 16
_LEAST_OUTAGE = 100  # periods in which no sensor has a corner
_BLOCK_READINGS = 250_000


def is_corners(sample: Sequence[Series]) -> bool | None:
    """None if the sample cannot tell them from readings that were polled unevenly, or partly lost.

    A gateway that reports on change, whose values do hold, drops the points that are nearly equal to the last. The
    compression drops those nearly in line with their neighbours. Polling and loss take no notice of the values.
    """
    known = (Series(times[~np.isnan(values)], values[~np.isnan(values)]) for times, values in sample)
    curves = [series for series in known if _is_curve(series)]
    if not curves or _lacks_small(map(_steps, curves), deviations=0):
        return False
    dependence = sum(map(_dependence, curves))  # chi-squared, with a degree of freedom for each curve
    is_selected = dependence > 2 * len(curves) + 5 * (2 * len(curves)) ** 0.5
    return is_selected or _lacks_small(map(_bends, curves), deviations=4) or None


def fill_lines(
    readings: Callable[[], Iterable[Readings]], sensors: int, sample: Sequence[Series]
) -> Iterator[Readings]:
    """The readings that the compression dropped, at the usual period and in no order."""
    if all(len(series.times) < 2 for series in sample):
        return
    period = usual_period(sample)
    curves = _find_curves(_pair_up(readings(), sensors, sample), sensors)
    for pairs in _pair_up(readings(), sensors, sample):
        yield from _draw_lines(pairs, curves, period)


class Pairs(NamedTuple):
    """Successive readings of a sensor."""

    sensor: NDArray[np.int32]
    start: Integers
    end: Integers
    first: NDArray[np.float64]
    last: NDArray[np.float64]


def _pair_up(chunks: Iterable[Readings], sensors: int, sample: Sequence[Series]) -> Iterator[Pairs]:
    """Those with no missing value between them, and no outage of the sensor or of the whole plant."""
    longest = longest_rest(np.concatenate([np.diff(series.times) for series in sample]))
    longest_for_all = longest_rest(np.diff(np.unique(np.concatenate([series.times for series in sample]))))
    longest_for_all = max(longest_for_all, _LEAST_OUTAGE * usual_period(sample))
    held_time, held_value = np.full(sensors, NEVER), np.full(sensors, np.nan)
    for chunk in chunks:
        resumed = np.flatnonzero(np.diff(chunk["time"], prepend=held_time.max()) > longest_for_all)
        for number, run in enumerate(np.split(chunk, resumed)):
            if number:
                held_value[:] = np.nan
            held: dict[str, NDArray[Any]] = {"sensor": np.arange(sensors), "time": held_time, "value": held_value}
            order = np.argsort(np.concatenate([held["sensor"], run["sensor"]]), kind="stable")
            sensor, time, value = (np.concatenate([before, run[field]])[order] for field, before in held.items())
            same, length = np.diff(sensor) == 0, np.diff(time)
            at = np.flatnonzero(same & (length > 0) & (length <= longest) & ~np.isnan(np.diff(value)))
            yield Pairs(sensor[at], time[at], time[at + 1], value[at], value[at + 1])
            held_time, held_value = time[np.append(~same, True)], value[np.append(~same, True)]


def _find_curves(pairs: Iterable[Pairs], sensors: int) -> NDArray[np.bool_]:
    """Which sensors have corners. A state holds, and so does a sensor that is polled slowly but evenly."""
    lengths, squares, counts, analogue = np.zeros((4, sensors))
    for each in pairs:
        length = np.log(each.end - each.start)
        for total, part in (
            (lengths, length),
            (squares, length**2),
            (counts, None),
            (analogue, _is_analogue(each.last)),
        ):
            total += np.bincount(each.sensor, part, sensors)
    return np.asarray((analogue > 0) & (counts * squares - lengths**2 > (_UNEVEN * counts) ** 2))


def _draw_lines(pairs: Pairs, curves: NDArray[np.bool_], period: int) -> Iterator[Readings]:
    """A reading at each tick between the two of each pair."""
    first_tick = tick_of(pairs.start + 1, period)
    counts = (tick_of(pairs.end, period) - first_tick) // period * curves[pairs.sensor]
    before = counts.cumsum() - counts
    for some in np.split(np.arange(len(counts)), np.flatnonzero(np.diff(before // _BLOCK_READINGS)) + 1):
        at = some.repeat(counts[some])
        time = first_tick[at] + period * (np.arange(len(at)) + before[at[:1]].sum() - before[at])
        share = (time - pairs.start[at]) / (pairs.end - pairs.start)[at]
        yield make_readings(pairs.sensor[at], time, pairs.first[at] + share * (pairs.last - pairs.first)[at])


def _is_curve(series: Series) -> bool:
    if len(series.times) < _LEAST_READINGS:
        return False
    return bool(np.log(np.diff(series.times)).std() > _UNEVEN and _is_analogue(series.values).any())


def _is_analogue(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A state has a small whole number."""
    return np.asarray((values % 1 != 0) | (np.abs(values) > _HIGHEST_STATE))


def _lacks_small(groups: Iterable[NDArray[np.float64]], deviations: float) -> bool:
    """Sizes near zero are spread evenly, unless something has removed the smallest."""
    found = expected = 0.0
    for sizes in groups:
        if rank := len(sizes) // 8:
            expected += rank / 3
            found += min(int(np.count_nonzero(sizes <= np.partition(sizes, rank)[rank] / 3)), 1 + rank / 2)
    return bool(found < min(0.7 * expected, expected - deviations * expected**0.5))


def _dependence(series: Series) -> float:
    """How far the wait for the next reading goes with the value before it, as a squared normal deviate."""
    distance = np.abs(series.values[:-1] - np.median(series.values))
    signs = np.sign(np.diff(series.times, 2) * np.diff(distance))
    return float(signs.sum() ** 2 / max(np.count_nonzero(signs), 1))


def _steps(series: Series) -> NDArray[np.float64]:
    """Without those after the longest waits, at which a gateway may repeat a value as a sign of life."""
    waits = np.diff(series.times)
    return np.asarray(np.abs(np.diff(series.values))[waits < 0.9 * np.quantile(waits, 0.99)])


def _bends(series: Series) -> NDArray[np.float64]:
    """How far each point is from the line through its neighbours."""
    times, values = series
    share = (times[1:-1] - times[:-2]) / (times[2:] - times[:-2])
    return np.asarray(np.abs(values[1:-1] - values[:-2] - share * (values[2:] - values[:-2])))
