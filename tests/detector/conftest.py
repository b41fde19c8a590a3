from functools import cache

import numpy as np
import polars as pl
import pytest

from plantwatch.detector.detector import Detector
from plantwatch.detector.settings import TrainSettings
from plantwatch.ingest.grid import Ticks
from plantwatch.ingest.history import from_frame
from plantwatch.partitioner.partitions import Partition
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle


class Plant:
    """Three partitions of unequal size. In each, the sensors follow one wandering signal."""

    period = 60_000
    start = 1_767_225_600_000
    sizes = (6, 3, 5)
    partitions = tuple(
        Partition(f"p{row}", tuple(f"p{row}s{column}" for column in range(size)), "hall")
        for row, size in enumerate(sizes)
    )

    def values(self, ticks, seed):
        """[partition, tick, sensor]"""
        rng = np.random.default_rng(seed)
        signal = np.sin(np.arange(ticks) / 9 + rng.uniform(0, 6, (3, 1))) + 0.1 * rng.normal(size=(3, ticks))
        values = 50 + 10 * signal[..., None] * np.linspace(0.5, 1, 6) + 0.3 * rng.normal(size=(3, ticks, 6))
        for row, size in enumerate(self.sizes):
            values[row, :, size:] = np.nan
        return values

    def history(self, values, order=1):
        columns = [
            (name, values[row, :, column])
            for row, partition in enumerate(self.partitions)
            for column, name in enumerate(partition.sensors)
        ]
        times = self.start + self.period * np.arange(values.shape[1])
        return from_frame(pl.DataFrame({"time": times, **dict(columns[::order])}))

    def train(self, values=None, order=1, **settings):
        history = self.history(self.values(1500, 0) if values is None else values, order)
        settings = TrainSettings(**{"model": "linear", "window": 20, "steps": 20, "device": "cpu"} | settings)
        return train_bundle(plan_training(history, settings, self.partitions))

    def ticks(self, values, first=0, rows=(0, 1, 2)):
        return Ticks(np.array(rows), np.full(len(rows), self.start + first * self.period), values)

    def detect(self, bundle, values):
        return Detector(bundle, device="cpu").step(self.ticks(values))


@pytest.fixture(scope="session")
def plant():
    return Plant()


@pytest.fixture(scope="session")
def trained(plant):
    return cache(plant.train)
