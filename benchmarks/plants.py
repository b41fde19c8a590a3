"""The plant of the stream's benchmarks: the paper's 20 units of 50 sensors at 1 Hz, copied for larger sizes.

A copy has names and weights of its own in memory, so it costs what any other thousand sensors would.
"""

import numpy as np
import polars as pl
from msgspec.structs import replace

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.settings import TrainSettings
from plantwatch.generator.sender import open_topic, send_readings
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.history import from_frame
from plantwatch.partitioner.partitions import Partition
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle

SENSORS, PERIOD, SEED = 1000, 1000, 7
TOPIC = "readings"


class CopiedPlant:
    def __init__(self, sensors, model, folder):
        """Trains briefly: how well a network is trained does not change its speed."""
        self.copies, self.bundle = sensors // SENSORS, folder / "bundle"
        past = simulate(SimulationSettings(SENSORS, 3000, SEED, period=PERIOD))
        times, values = past.table()
        history = from_frame(pl.DataFrame({"time": times, **dict(zip(past.plant.names, values.T, strict=True))}))
        units = [Partition(f"unit-{number}", unit, None) for number, unit in enumerate(past.plant.units)]
        one = train_bundle(plan_training(history, TrainSettings(model=model, window=100, steps=20), units))

        prefixes = [f"{copy}." if copy else "" for copy in range(self.copies)]
        self.start, self.names = past.settings.end, [p + name for p in prefixes for name in past.plant.names]
        self.locations = {p + name: place for p in prefixes for name, place in past.plant.locations.items()}
        self.partitions = tuple(
            Partition(prefix + unit.name, tuple(prefix + name for name in unit.sensors), None)
            for prefix in prefixes
            for unit in one.manifest.partitions
        )
        arrays = {name: np.concatenate([array] * self.copies) for name, array in one.arrays.items()}
        Bundle(replace(one.manifest, partitions=self.partitions), arrays).save(self.bundle)

    def ticks(self, count, faults=0):
        """The readings of each tick."""
        stretch = SimulationSettings(SENSORS, count, SEED, self.start, PERIOD, faults=faults)
        for chunk in simulate(stretch).readings():
            for tick in np.split(chunk, np.flatnonzero(np.diff(chunk["time"])) + 1):
                copied = np.tile(tick, self.copies)
                copied["sensor"] += SENSORS * np.arange(self.copies, dtype=np.int32).repeat(len(tick))
                yield copied

    def send(self, kafka, ticks):
        open_topic(kafka, TOPIC, append=True)
        return send_readings(kafka, TOPIC, ticks, self.names, self.locations)


def gathered(ticks, readings=100_000):
    """In chunks that are large enough to send flat out."""
    waiting = []
    for tick in ticks:
        waiting.append(tick)
        if len(waiting) * len(tick) >= readings:
            yield np.concatenate(waiting)
            waiting = []
    yield from waiting
