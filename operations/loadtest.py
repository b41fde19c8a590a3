"""Sends a simulated plant to a running job at rising rates, and measures what comes back."""

import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from plantwatch.alarms.message import Alarm
from plantwatch.broker.client import Kafka
from plantwatch.detector.bundle import Bundle
from plantwatch.errors import InputError, PlantwatchError
from plantwatch.evaluation.catches import match_faults
from plantwatch.flink_jobs.board import StatusBoard
from plantwatch.flink_jobs.job import RunSettings
from plantwatch.generator.faults import ROOMY_SLOT, TIGHTEST_SLOT, WARM_UP, plan_faults
from plantwatch.generator.pacing import at_rate
from plantwatch.generator.plant import Plant
from plantwatch.generator.sender import send_readings
from plantwatch.generator.simulation import Simulation, SimulationSettings
from plantwatch.ingest.readings import Readings
from plantwatch.ingest.times import parse_time

HELD_SECONDS = 1.5  # from a step's last reading to the status that shows it scored, of which a status takes half
_MOST_FAULTS = 600
_STALL_SECONDS = 180


class Step(NamedTuple):
    rate: float  # as asked
    sent_rate: float
    lag: float  # seconds
    latencies: list[float]  # seconds from a tick's last reading in a partition to each alarm message for it
    faults: int
    caught: int

    @property
    def was_sent(self) -> bool:
        return self.sent_rate >= 0.95 * self.rate

    @property
    def was_held(self) -> bool:
        return self.was_sent and self.lag <= HELD_SECONDS


@dataclass
class LoadTest:
    kafka: Kafka
    topics: RunSettings
    bundle: Bundle
    plant: Plant
    start: int  # of the next stretch
    board: StatusBoard
    following: Iterator[None]  # keeps the board current
    _alarms: list[Alarm] = field(default_factory=list)

    def __post_init__(self) -> None:
        if set(self.plant.names) != self.bundle.grid.slots().keys():
            raise InputError("The bundle is not of the simulated plant: train it on a history from `generate`.")

    def run(self, rates: Iterable[float], seconds: float) -> Iterator[Step]:
        """Stops after the first rate that is not held."""
        warm_up = self._next_stretch(self.bundle.warm_up + 20, faults=0)
        self._send(warm_up.readings())
        self._wait_until_scored()
        for rate in rates:
            yield (step := self._step(rate, seconds))
            if not step.was_held:
                return

    def _step(self, rate: float, seconds: float) -> Step:
        sensors, period = len(self.plant.sensors), self.bundle.grid.period
        ticks = max(round(rate * seconds / sensors), TIGHTEST_SLOT)
        stretch = self._next_stretch(ticks, min(-(-ticks // ROOMY_SLOT) * len(self.plant.units), _MOST_FAULTS))
        chunks = stretch.readings()
        first = next(chunks)  # the plant settles before the clock starts
        with self._listening() as received:
            began = time.monotonic()
            sent = self._send(at_rate(chain([first], chunks), rate))
            ended = time.monotonic()
            self._wait_until_scored()
            lag = time.monotonic() - ended

        # From when a reading was due, not when it was sent, so that a stalled sender hides nothing.
        place = {name: index for index, name in enumerate(self.plant.names)}
        last_place = {part.name: max(map(place.__getitem__, part.sensors)) for part in self.bundle.manifest.partitions}
        latencies = [
            moment - began - (tick * sensors + last_place[alarm.partition]) / rate
            for moment, alarm in received
            if 0 <= (tick := (parse_time(alarm.time) - stretch.settings.first_tick) // period) < ticks
        ]
        self._alarms += [alarm for _, alarm in received]
        delays = match_faults(stretch.faults, self._alarms, self.bundle.manifest.partitions).delays
        return Step(rate, sent / (ended - began), lag, latencies, len(delays), len(delays) - delays.count(None))

    def _next_stretch(self, ticks: int, faults: int) -> Simulation:
        period = self.bundle.grid.period
        settings = SimulationSettings(len(self.plant.sensors), ticks, self.plant.seed, self.start, period)
        self.start = settings.end
        planned = plan_faults(self.plant, faults, settings.first_tick - WARM_UP * period, ticks + WARM_UP, period)
        # A dropout would time the allowed lateness, not the job.
        return Simulation(settings, self.plant, tuple(fault for fault in planned if fault.kind != "dropout"))

    def _send(self, chunks: Iterable[Readings]) -> int:
        return send_readings(self.kafka, self.topics.topic, chunks, self.plant.names, self.plant.locations)

    def _wait_until_scored(self) -> None:
        counts, moved_at = self.board.counts, time.monotonic()
        while self.board.scored_until < self.start - self.bundle.grid.period:
            next(self.following)
            if self.board.counts != counts:
                counts, moved_at = self.board.counts, time.monotonic()
            if time.monotonic() > moved_at + _STALL_SECONDS:
                raise PlantwatchError(f"No job is scoring {self.topics.topic!r}: start `plantwatch run` on it first.")

    @contextmanager
    def _listening(self) -> Iterator[list[tuple[float, Alarm]]]:
        """The alarms published during the block, each with the moment at which a consumer got it."""
        topic = self.topics.alarm_topic
        received: list[tuple[float, Alarm]] = []
        batches, done = self.kafka.read(topic, self.kafka.end_offsets(topic)), threading.Event()
        next(batches)  # connects

        def listen() -> None:
            for records in batches:
                now = time.monotonic()
                received.extend((now, msgspec.json.decode(record.value, type=Alarm)) for record in records)
                if done.is_set() and not records:
                    return

        with ThreadPoolExecutor() as pool:
            listener = pool.submit(listen)
            try:
                yield received
            finally:
                done.set()
                listener.result()


def doubling(first: float, last: float) -> list[float]:
    return [*(first * 2 ** np.arange(np.ceil(np.log2(last / first)))).tolist(), last]
