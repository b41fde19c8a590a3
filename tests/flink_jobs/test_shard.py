"""A shard's steps, with no Flink around them."""

import numpy as np
import polars as pl
import pytest

from plantwatch.detector.settings import TrainSettings
from plantwatch.flink_jobs.job import Origin
from plantwatch.flink_jobs.shard import Shard, Step
from plantwatch.ingest.closing import Moment
from plantwatch.ingest.history import from_frame
from plantwatch.ingest.readings import make_readings
from plantwatch.ingest.times import parse_time
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle

T0, SECOND = 1_772_438_400_000, 1000


@pytest.fixture(scope="module")
def bundle():
    values = np.random.default_rng(0).normal(size=(3, 2000))
    frame = pl.DataFrame({"time": T0 + SECOND * np.arange(-2000, 0), **dict(zip("abc", values, strict=True))})
    return train_bundle(plan_training(from_frame(frame), TrainSettings(model="linear")))


@pytest.fixture
def shard(bundle):
    return Shard(bundle, slice(None), "cpu", 1)


def deliver(shard, seconds, arrival, offset=0):
    """The readings of these seconds, all at one moment."""
    times = T0 + SECOND * np.repeat(np.array(seconds, int), 3)
    readings = make_readings(
        np.arange(len(times)) % 3, times, offset + np.random.default_rng(1).normal(size=len(times))
    )
    readings["arrival"] = T0 + SECOND * arrival
    outcome = shard.step(Step(readings.tobytes(), Moment(T0 + SECOND * (arrival + 6), 5 * SECOND)))
    return [alarm.state for alarm in outcome.alarms if alarm.kind == "silence"]


def test_a_gateway_that_sends_in_bursts_soon_stops_counting_as_silent(shard):
    told = []
    for minute in range(1, 5):
        told += deliver(shard, range(60 * minute - 60, 60 * minute), 60 * minute)
        told += deliver(shard, [], 60 * minute + 50)
    assert told == ["open", "closed"]
    assert deliver(shard, [], 500) == ["open"]


def test_a_silence_is_opened_once_across_a_restore(bundle, shard):
    assert deliver(shard, range(60), 60) + deliver(shard, [], 200) == ["open"]
    restored = Shard(bundle, slice(None), "cpu", 1)
    restored.restore(shard.snapshot(), [])
    assert deliver(restored, [], 300) + deliver(restored, range(400, 410), 410) == ["closed"]


def taking_over(bundle, at):
    first_tick, began = T0 + SECOND * (at - bundle.warm_up), T0 + SECOND * (at - 20)
    return Shard(
        bundle, slice(None), "cpu", 1, Origin("", "", "", {}, 1, {}, first_tick, T0 + SECOND * (at - 1), began)
    )


def test_a_silence_that_lasts_through_a_take_over_is_opened_again(bundle):
    shard = taking_over(bundle, 100)
    assert deliver(shard, [], 100) == []
    assert deliver(shard, [], 120) + deliver(shard, range(130, 140), 140) == ["open", "closed"]


def test_a_failed_sensor_is_reported_from_the_take_over_and_not_from_the_warm_up(bundle):
    readings = make_readings(np.arange(60) % 3, T0 + SECOND * np.arange(90, 110).repeat(3), np.full(60, 1e9))
    readings["arrival"] = readings["time"]
    outcome = taking_over(bundle, 100).step(Step(readings.tobytes(), Moment(T0 + SECOND * 110, 5 * SECOND)))
    assert [(alarm.kind, parse_time(alarm.started)) for alarm in outcome.alarms] == [("sensor", T0 + SECOND * 100)]


def test_a_day_above_the_threshold_is_drift_and_an_hour_is_not(shard):
    deliver(shard, range(3600), 3600, offset=20)
    assert shard.condition(T0 + 3600 * SECOND).drifted.names == []
    deliver(shard, range(3600, 86_400), 86_400, offset=20)
    assert shard.condition(T0 + 86_400 * SECOND).drifted.names == ["plant-1"]
