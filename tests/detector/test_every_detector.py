"""What must hold for every model with every scorer. A new one is tested by being in the settings."""

import json
from itertools import product

import msgspec
import numpy as np
import pytest
import torch

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detector
from plantwatch.detector.episodes import alarm_order
from plantwatch.evaluation.backtest import run_backtest
from plantwatch.ingest.grid import Ticks
from plantwatch.model.settings import PARTS

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=list(product(PARTS, ("default", "paper"))), ids="-".join)
def settings(request):
    return dict(zip(("model", "scorer"), request.param, strict=True))


@pytest.fixture
def bundle(trained, settings):
    return trained(**settings)


@pytest.fixture
def values(plant):
    values = plant.values(300, 1)
    values[0, 140:170, 2] += 25
    values[1, 200:230, 1] = np.nan
    values[2, 90:130, 0] = values[2, 90, 0]
    values[2, 110:120, 3] = np.nan
    return values


@pytest.fixture
def whole(plant, bundle, values):
    return plant.detect(bundle, values)


def assert_same(scores, alarms, whole, tolerance=1e-4):
    np.testing.assert_allclose(scores, whole.scores, rtol=tolerance, atol=tolerance)
    alarms = sorted(alarms, key=alarm_order)
    assert [(a.id, a.state, a.time, a.sensors[0].name) for a in alarms] == [
        (a.id, a.state, a.time, a.sensors[0].name) for a in whole.alarms
    ]
    assert [a.score for a in alarms] == pytest.approx([a.score for a in whole.alarms], rel=tolerance)


def test_a_fault_raises_an_alarm_in_its_partition(whole):
    assert whole.active[0, 140]
    assert whole.scores[0, 140] > 2 * np.nanmedian(whole.scores[0])


def test_warm_up_has_no_score_and_every_later_tick_has_one(bundle, whole):
    assert np.isnan(whole.scores[:, : bundle.warm_up]).all()
    assert np.isfinite(whole.scores[:, bundle.warm_up :]).all()


def test_no_score_looks_ahead(plant, bundle, values, whole):
    values[:, 100:] += 1000
    np.testing.assert_allclose(plant.detect(bundle, values).scores[:, :100], whole.scores[:, :100], rtol=1e-6)


@pytest.mark.parametrize("size", [1, 37])
def test_any_chunking_gives_the_same_result(plant, bundle, values, whole, size):
    detector = Detector(bundle, device="cpu")
    parts = [detector.step(plant.ticks(values[:, first : first + size], first)) for first in range(0, 300, size)]
    assert_same(np.hstack([part.scores for part in parts]), [a for part in parts for a in part.alarms], whole)


def test_partitions_may_advance_at_their_own_pace(plant, bundle, values, whole):
    detector, rng = Detector(bundle, device="cpu"), np.random.default_rng(0)
    done, scores, alarms = np.zeros(3, int), np.zeros((3, 300)), []
    while done.min() < 300:
        rows = np.flatnonzero((done < 300) & (rng.random(3) < 0.6))
        length = min(rng.integers(1, 30), 300 - done[rows].max(initial=0))
        cells = rows[:, None], done[rows, None] + np.arange(length)
        part = detector.step(Ticks(rows, plant.start + done[rows] * plant.period, values[cells]))
        scores[cells], done[rows] = part.scores, done[rows] + length
        alarms += part.alarms
    assert_same(scores, alarms, whole)


def test_sharding_changes_nothing(plant, bundle, values, whole):
    parts = [
        Detector(bundle, shard, "cpu").step(plant.ticks(values[shard], rows=range(len(values[shard]))))
        for shard in (slice(0, 1), slice(1, 3))
    ]
    assert_same(np.vstack([part.scores for part in parts]), parts[0].alarms + parts[1].alarms, whole)


@pytest.mark.parametrize("cut", [3, 115, 150])
def test_a_snapshot_goes_on_where_it_was_taken(plant, bundle, values, whole, cut):
    first, second = Detector(bundle, device="cpu"), Detector(bundle, device="cpu")
    before = first.step(plant.ticks(values[:, :cut]))
    snapshot = first.snapshot()
    first.step(plant.ticks(values[:, cut:] + 9, cut))  # must not reach the snapshot
    assert all(array.dtype.kind in "bif" for array in snapshot.values())
    assert {name: array.shape for name, array in first.snapshot().items()} == {n: a.shape for n, a in snapshot.items()}
    second.restore(snapshot)
    after = second.step(plant.ticks(values[:, cut:], cut))
    assert_same(np.hstack([before.scores, after.scores]), before.alarms + after.alarms, whole)


def test_column_order_changes_neither_the_bundle_nor_the_scores(plant, bundle, values, settings):
    assert plant.train(order=-1, **settings).id == bundle.id
    forward, backward = (run_backtest(bundle, plant.history(values, order), "cpu") for order in (1, -1))
    np.testing.assert_array_equal(forward.scores, backward.scores)


def test_a_saved_bundle_scores_the_same(plant, bundle, values, whole, tmp_path):
    bundle.save(tmp_path / "bundle")
    loaded = plant.detect(Bundle.load(tmp_path / "bundle"), values)
    assert_same(loaded.scores, loaded.alarms, whole, tolerance=1e-9)


@pytest.mark.parametrize("odd", [0.0, np.nan, 1e308, -np.inf])
def test_constant_missing_and_huge_values_leave_scores_finite(plant, bundle, values, odd):
    values[:, 50:200, :2] = odd
    detection = plant.detect(bundle, values)
    assert np.isfinite(detection.scores[:, bundle.warm_up : 200]).all()
    assert np.isfinite(detection.scores[:, 200:]).all()
    assert all(isinstance(alarm["score"], float) for alarm in json.loads(msgspec.json.encode(detection.alarms)))


def test_constant_and_patchy_sensors_in_the_history_leave_scores_finite(plant, settings):
    history = plant.values(400, 0)
    history[0, :, 0], history[1, :, :3], history[2, 20:, 1] = 7, 0, np.nan
    bundle = plant.train(history, **settings)
    detection = plant.detect(bundle, history)
    assert np.isfinite(detection.scores[:, bundle.warm_up :]).all()
    assert not detection.active[1].any()


@needs_gpu
@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")], ids="-".join)
def test_a_snapshot_moves_between_a_cpu_and_a_gpu(plant, bundle, values, whole, devices):
    first, second = (Detector(bundle, device=device) for device in devices)
    before = first.step(plant.ticks(values[:, :150]))
    second.restore(first.snapshot())
    after = second.step(plant.ticks(values[:, 150:], 150))
    assert_same(np.hstack([before.scores, after.scores]), before.alarms + after.alarms, whole, tolerance=1e-3)


@needs_gpu
def test_a_seed_reproduces_a_bundle_on_a_gpu(plant, settings):
    assert plant.train(device="cuda", **settings).id == plant.train(device="cuda", **settings).id


@needs_gpu
def test_a_gpu_trains_and_gives_the_scores_of_the_cpu(plant, bundle, values, whole, settings):
    detection = Detector(bundle, device="cuda").step(plant.ticks(values))
    assert_same(detection.scores, detection.alarms, whole, tolerance=1e-3)
    assert plant.detect(plant.train(device="cuda", **settings), values).active[0, 140]
