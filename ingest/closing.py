"""When a stream's ticks close, and which readings come too late or too early for theirs.

Everything is judged on the readings' arrivals (their Kafka timestamps), never on the order in which they are read.
The watermark, up to which all arrivals are known, only says when a verdict is safe. docs/ticks.md has the rules.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from plantwatch.ingest.grid import Grid
from plantwatch.ingest.readings import READING, Readings, order_by, tick_of
from plantwatch.ingest.times import FOREVER, NEVER

Integers = NDArray[np.int64]
Clocks = NDArray[Any]  # of _CLOCK
Mask = NDArray[np.bool_]

# A sensor's newest reading that has counted, and the tick at which it did.
_CLOCK = np.dtype([("time", "<i8"), ("arrival", "<i8"), ("tick", "<i8")])
_WAITING, _TOO_EARLY = NEVER, FOREVER
BUFFERED_TICKS = 100_000  # by which a few sensors may run ahead of their partition
_RECENT_TICKS = 10  # a sensor that reported within these has a say in its partition's time
_PATIENCE = 12  # latenesses, for which complete ticks still wait for a sensor that has gone missing
_LEAST_LEAP = 3_600_000  # a jump in time beyond this and the partition's hold must be followed by the others


class Moment(NamedTuple):
    """Where the stream stands, in milliseconds."""

    watermark: int
    lateness: int
    idle_until: int = NEVER  # nothing is unread, so one sensor's word will do for ticks up to this time


class Verdict(NamedTuple):
    readings: Readings  # of ticks that are now closed
    effective: Integers  # the tick from which each counts
    too_early: Readings


class TickCloser:
    """Keeps readings until their tick closes."""

    def __init__(self, grid: Grid, closed_until: int = NEVER) -> None:
        self.grid = grid
        self.clocks = np.full(grid.sensor_hold.shape, np.array((NEVER, 0, NEVER), _CLOCK))
        self.last_tick = np.full(len(grid.partitions), closed_until)
        self._sizes = np.array([len(names) for names in grid.partitions])
        self._waiting: list[Readings] = [np.empty(0, READING)]

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting))

    def add(self, readings: Readings) -> None:
        self._waiting.append(readings)

    def close(self, moment: Moment) -> Verdict:
        grid, readings = self.grid, self._gather()
        partitions, columns = np.divmod(readings["sensor"], grid.width)
        ticks = tick_of(readings["time"], grid.period)
        order = order_by(partitions, ticks)
        queue = _Queue(
            columns[order],
            ticks[order],
            readings["time"][order],
            readings["arrival"][order],
            np.full(len(order), _WAITING),
        )
        bounds = partitions[order].searchsorted(np.arange(len(grid.partitions) + 1))
        leaps = np.maximum(grid.partition_hold, _LEAST_LEAP)
        _judge(queue, bounds, self._sizes, self.clocks, self.last_tick, grid.sensor_hold, leaps, grid.period, moment)
        waiting, too_early = queue.verdict == _WAITING, queue.verdict == _TOO_EARLY
        closed = ~(waiting | too_early)
        self._waiting = [readings.take(order[waiting])]
        return Verdict(readings.take(order[closed]), queue.verdict[closed], readings.take(order[too_early]))

    def last_arrivals(self, with_waiting: bool = False) -> Integers:
        """Of each partition's readings."""
        arrivals: Integers = self.clocks["arrival"].max(1)
        for readings in self._waiting if with_waiting else ():
            np.maximum.at(arrivals, readings["sensor"] // self.grid.width, readings["arrival"])
        return arrivals

    def snapshot(self) -> dict[str, NDArray[np.generic]]:
        return {
            "clocks": self.clocks.view(np.int64),
            "last_tick": self.last_tick,
            "waiting": self._gather().view(np.uint8),
        }

    def restore(self, arrays: dict[str, NDArray[np.generic]]) -> None:
        self.clocks[:], self.last_tick[:] = arrays["clocks"].view(_CLOCK), arrays["last_tick"]
        self._waiting = [arrays["waiting"].view(READING)]

    def _gather(self) -> Readings:
        # As plain bytes, since numpy joins structured arrays a field at a time.
        return np.concatenate([readings.view(np.uint8) for readings in self._waiting]).view(READING)


class _Queue(NamedTuple):
    """Readings sorted by tick."""

    sensor: NDArray[np.int32]
    tick: Integers
    time: Integers
    arrival: Integers
    verdict: Integers  # the effective tick, _WAITING or _TOO_EARLY


@njit(cache=True)
def _judge(
    queue: _Queue,
    bounds: Integers,
    sizes: Integers,
    clocks: Clocks,
    last_tick: Integers,
    hold: Integers,
    leaps: Integers,
    period: int,
    moment: Moment,
) -> None:
    for row, size in enumerate(sizes):
        if bounds[row] < bounds[row + 1]:
            rows = slice(bounds[row], bounds[row + 1])
            own = _Queue(
                queue.sensor[rows], queue.tick[rows], queue.time[rows], queue.arrival[rows], queue.verdict[rows]
            )
            last_tick[row] = _judge_partition(
                own, clocks[row, :size], last_tick[row], hold[row], leaps[row], period, moment
            )


@njit(cache=True)
def _judge_partition(
    queue: _Queue, clocks: Clocks, last: int, hold: Integers, leap: int, period: int, moment: Moment
) -> int:
    """Walks the ticks that have readings, closes them until one must wait, and returns the last that closed."""
    watermark, lateness, idle_until = moment
    soonest, soonest_after = _soonest_arrivals(queue, len(clocks))
    late = np.arange(np.searchsorted(queue.tick, last, "right"))
    for reading in late:
        soonest[queue.sensor[reading]] = soonest_after[reading]
    previous, waiting_since, waiting_tick, end = last, FOREVER, FOREVER, len(late)
    while end < len(queue.tick):
        tick = queue.tick[end]
        own = np.arange(end, np.searchsorted(queue.tick, tick, "right"))
        end += len(own)
        opened = FOREVER
        for reading in own:
            soonest[queue.sensor[reading]] = soonest_after[reading]
            opened = min(opened, queue.arrival[reading])
        recently = max(last - _RECENT_TICKS * period, 0)
        if waiting_since == FOREVER and _most_are_beyond(clocks, recently, soonest, opened - lateness):
            late = np.append(late, own)
            continue
        late = _take(queue, late, min(opened, watermark, waiting_since), last + period, clocks)

        leaps = tick - (opened if previous == NEVER else previous) > leap
        if waiting_since < FOREVER and not leaps:
            previous = tick
            if tick - waiting_tick > BUFFERED_TICKS * period and watermark >= opened + 2 * lateness:
                queue.verdict[own] = _TOO_EARLY
            continue
        completed, everyone = _completion(queue, own, clocks, hold, opened - _PATIENCE * lateness)
        follows = tick == last + period and not leaps  # else a tick before it may still be on its way
        if follows and everyone and completed <= opened + lateness:
            deadline, due = completed, True
        else:
            # In the future of its own Kafka timestamp, a leap needs most of all the sensors, and at least two.
            doubtful = leaps and tick - opened > leap
            voters = (clocks["tick"] >= recently) | doubtful
            reached = _reached(queue, np.append(late, own), tick, clocks, soonest, voters, opened + lateness)
            by_most = FOREVER if doubtful and len(reached) < 2 else reached[len(reached) // 2]
            if leaps and by_most > opened + lateness:
                if watermark >= opened + lateness:
                    queue.verdict[own] = _TOO_EARLY
                continue
            deadline = max(by_most, opened) + lateness
            if follows:
                deadline = min(deadline, completed)
            if tick <= idle_until and max(reached[0], opened) + lateness <= watermark:
                deadline = min(deadline, watermark)
            due = deadline <= watermark

        previous = tick
        if due and waiting_since == FOREVER:
            if last == NEVER:
                clocks["arrival"][:] = opened  # patience with the unseen starts now
            late = _take(queue, late, deadline, last + period, clocks)
            late = np.append(late, _take(queue, own, deadline, tick, clocks))
            last = tick
        elif waiting_since == FOREVER:
            waiting_since, waiting_tick = opened, tick
    _take(queue, late, min(watermark, waiting_since), last + period, clocks)
    return last


@njit(cache=True)
def _soonest_arrivals(queue: _Queue, sensors: int) -> tuple[Integers, Integers]:
    """Each sensor's soonest arrival, and for each reading the soonest among its sensor's later ones."""
    soonest, soonest_after = np.full(sensors, FOREVER), np.empty_like(queue.arrival)
    for reading in range(len(queue.arrival) - 1, -1, -1):
        sensor = queue.sensor[reading]
        soonest_after[reading] = soonest[sensor]
        soonest[sensor] = min(soonest[sensor], queue.arrival[reading])
    return soonest, soonest_after


@njit(cache=True)
def _most_are_beyond(clocks: Clocks, recently: int, soonest: Integers, arrival: int) -> bool:
    """Whether most of the recently reporting sensors had sent a later tick's reading before `arrival`."""
    votes = 0
    for sensor, clock in enumerate(clocks):
        if clock["tick"] >= recently:
            votes += 1 if soonest[sensor] < arrival else -1
    return votes > 0


@njit(cache=True)
def _completion(queue: _Queue, own: Integers, clocks: Clocks, hold: Integers, given_up: int) -> tuple[int, bool]:
    """The arrival by which every live sensor had a reading exactly at the tick, and whether all sensors are live."""
    tick = queue.tick[own[0]]
    exact = np.full(len(clocks), FOREVER)
    for reading in own:
        if queue.time[reading] == tick:
            exact[queue.sensor[reading]] = min(exact[queue.sensor[reading]], queue.arrival[reading])
    completed, everyone = NEVER, True
    for sensor, clock in enumerate(clocks):
        if tick - clock["time"] <= hold[sensor] or clock["arrival"] >= given_up:
            completed = max(completed, exact[sensor])
        else:
            everyone = False
    return FOREVER if completed == NEVER else completed, everyone


@njit(cache=True)
def _reached(
    queue: _Queue, readings: Integers, tick: int, clocks: Clocks, soonest: Integers, reporting: Mask, heard_until: int
) -> Integers:
    """The arrivals, in order, at which each recently reporting sensor's time reached the tick.

    It gets there with a reading at or beyond the tick, or by running on in real time from an earlier one.
    """
    reached = np.minimum(soonest, clocks["arrival"] + tick - clocks["time"])
    for reading in readings:
        sensor, time, arrival = queue.sensor[reading], queue.time[reading], queue.arrival[reading]
        if time >= clocks[sensor]["time"]:
            reached[sensor] = min(reached[sensor], arrival + tick - time)
            reporting[sensor] |= time > clocks[sensor]["time"] and arrival <= heard_until
    return np.sort(reached[reporting])


@njit(cache=True)
def _take(queue: _Queue, readings: Integers, deadline: int, effective: int, clocks: Clocks) -> Integers:
    """Lets the readings that arrived by the deadline count from `effective`, and returns the others."""
    for reading in readings:
        if queue.arrival[reading] <= deadline:
            queue.verdict[reading] = effective
            clock = clocks[queue.sensor[reading]]
            if queue.time[reading] > clock["time"]:
                clock["time"], clock["arrival"], clock["tick"] = queue.time[reading], queue.arrival[reading], effective
            elif queue.time[reading] == clock["time"]:
                clock["arrival"] = min(clock["arrival"], queue.arrival[reading])
    left: Integers = readings[queue.verdict[readings] == _WAITING]
    return left
