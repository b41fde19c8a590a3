"""Compressed histories, and the uneven ones that only look like them."""

import numpy as np
import polars as pl
import pytest

from histories import T0, long, series, swinging_door, wide
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.history import HistorySettings, from_frame


@pytest.fixture(scope="module")
def raw():
    return simulate(SimulationSettings(sensors=30, seed=1, ticks=6000)).table()


@pytest.mark.parametrize("share", [0.003, 0.01, 0.05])
def test_swinging_door_compression_is_recognised(raw, share):
    kept = swinging_door(raw.values, share)
    assert wide(raw.times, kept).interpolated
    assert sum(map(len, wide(raw.times, kept, interpolate=False).readings())) == np.isfinite(kept).sum()


@pytest.mark.parametrize("reporting", ["every-tick", "mixed", "on-change"])
def test_what_gateways_report_is_held(reporting):
    rows = simulate(SimulationSettings(sensors=30, ticks=3000, reporting=reporting)).table()
    assert wide(*rows).interpolated is False


def test_a_deadband_with_signs_of_life_is_held(raw):
    sent, last, age = np.full(raw.values.shape, np.nan), np.inf, 0
    band = 0.05 * np.ptp(raw.values, axis=0)
    for tick, values in enumerate(raw.values):
        due = (np.abs(values - last) > band) | (age >= 10)
        sent[tick, due], last, age = values[due], np.where(due, values, last), np.where(due, 1, age + 1)
    assert wide(raw.times, sent).interpolated is False


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_readings_lost_at_random_are_held(raw, share):
    arrived = np.random.default_rng(0).random(raw.values.shape) < share
    assert not wide(raw.times, np.where(arrived, raw.values, np.nan)).interpolated


def test_lines_are_drawn_for_curves_only_and_cross_no_fault_or_outage(monkeypatch):
    monkeypatch.setattr("plantwatch.ingest.history.spool._WINDOW_CELLS", 8)
    monkeypatch.setattr("plantwatch.ingest.history.spool._MARK_CELLS", 8)
    corners = [second for second in [*range(401), *range(9000, 9101)] if second % 10 in (0, 1, 2)]
    rows = [(second, "curve", None if second == 20 else second / 2) for second in corners]
    rows += [(second, "valve", second % 2) for second in corners]
    rows += [(second, "slow", second / 2) for second in range(0, 400, 20)]
    found = series(long(rows, interpolate=True))
    seconds = [*range(13), *range(20, 401), *range(9000, 9101)]
    assert found["curve"] == [(second, None if second == 20 else pytest.approx(second / 2)) for second in seconds]
    assert (len(found["valve"]), len(found["slow"])) == (len(corners), 20)


def test_drawn_readings_split_no_labelled_fault():
    frame = pl.DataFrame({"time": T0 + 1000 * np.array([0, 1, 2, 7]), "a": [0.5, 1.5, 2.5, 7.5], "label": [0, 0, 1, 1]})
    history = from_frame(frame, HistorySettings(interpolate=True))
    assert len(series(history)["a"]) == 8
    assert history.labels.anomalous.tolist() == [False, False, True, True]


def test_one_row_has_no_lines():
    assert series(long([(0, "a", 1.5)], interpolate=True)) == {"a": [(0, 1.5)]}
