"""Backtests of histories as plants really keep them: uneven, broken, compressed and averaged."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from histories import T0, long, swinging_door, wide
from plantwatch.detector.settings import TrainSettings
from plantwatch.evaluation.backtest import run_backtest, spool_backtest
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.times import format_time
from plantwatch.operations.inspection import inspect_history
from plantwatch.partitioner.partitions import Partition
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle

LINEAR = TrainSettings(model="linear", device="cpu")


def train(history, partitions=None):
    return train_bundle(plan_training(history, LINEAR, partitions))


def stretches(period=60_000, **settings):
    """Four days of a plant, and the two after them without and with faults."""
    day = 86_400_000 // period
    common = {"sensors": 30, "seed": 2, "period": period, **settings}
    past = SimulationSettings(ticks=4 * day, start=1_767_225_600_000 + period, **common)
    later = (SimulationSettings(ticks=2 * day, start=past.end, faults=faults, **common) for faults in (0, 8))
    return map(simulate, (past, *later))


def assert_is_quiet(bundle, history):
    result = run_backtest(bundle, history)
    assert np.isfinite(result.scores[bundle.warm_up :]).all()
    assert sum(alarm.state == "open" for alarm in result.alarms) <= 5
    assert result.active.mean() < 0.03


def caught(bundle, history, faults):
    result = run_backtest(bundle, history)
    return sum(result.active[(result.times >= each.start) & (result.times <= each.end)].any() for each in faults)


@pytest.mark.parametrize("reporting", ["mixed", "on-change"])
def test_sensors_at_their_own_rates_or_on_change_are_scored(reporting):
    past, normal, faulty = stretches(reporting=reporting)
    bundle = train(wide(*past.table()))
    assert bundle.grid.period == 60_000
    assert_is_quiet(bundle, wide(*normal.table()))
    assert caught(bundle, wide(*faulty.table()), faulty.faults) >= 5


def test_readings_off_the_grid_score_as_those_on_it():
    past, normal, _ = stretches()
    bundle, (times, values) = train(wide(*past.table())), normal.table()
    early = (times[:300, None] - T0) / 1000 - np.random.default_rng(0).uniform(0, 20, (300, 30))
    rows = [(early[tick, column], f"s{column:02}", values[tick, column]) for tick, column in np.ndindex(300, 30)]
    off, on = (run_backtest(bundle, history) for history in (long(rows), wide(times[:300], values[:300])))
    assert_array_equal(off.times, on.times)
    assert_allclose(off.scores, on.scores, rtol=1e-4)


def noise(seconds, names="abcd", seed=0):
    random = np.random.default_rng(seed)
    return [(second, name, random.normal()) for second in seconds for name in names]


def test_a_gap_gets_no_rows_and_scoring_resumes_after_a_warm_up():
    bundle = train(long(noise(range(-1000, 0))))
    result = run_backtest(bundle, long(noise([*range(100), *range(5000, 5100)], seed=1)))
    assert ((result.times - T0) // 1000).tolist() == [*range(110), *range(5000, 5100)]  # values hold for ten ticks
    assert np.flatnonzero(np.isnan(result.scores)).tolist() == [*range(5), *range(110, 115)]


def test_a_slow_sensor_and_one_that_never_reports_do_not_hold_up_scoring():
    bundle = train(long(noise(range(-1200, 0)) + noise(range(-1200, 0, 60), ["slow"])))
    result = run_backtest(bundle, long(noise(range(200), "abc") + noise(range(30, 200, 60), ["slow"])))
    assert np.isfinite(result.scores[5:]).all()


def test_a_tag_that_is_mostly_bad_is_not_filled_and_costs_no_rows():
    bad = [(second, "bad", float(second) if second % 200 < 10 else None) for second in range(1000)]
    plan = plan_training(long(noise(range(1000)) + bad), LINEAR)
    assert (len(plan.table.times), plan.survey.missing) == (1000, {"bad": 950})


def test_scores_are_in_order_whatever_the_order_in_which_partitions_make_them(tmp_path, monkeypatch):
    bundle = train(long(noise(range(-1000, 0))), [Partition("p", ("a", "b")), Partition("q", ("c", "d"))])
    rows = noise(np.arange(400) + 0.0, "ab") + noise([*range(50), *range(300, 400)], "cd", seed=1)
    whole = run_backtest(bundle, long(rows))
    for limit in ("evaluation.backtest._BLOCK_SCORES", "ingest.table._RUN_CELLS", "ingest.history.spool._WINDOW_CELLS"):
        monkeypatch.setattr(f"plantwatch.{limit}", 20)
    monkeypatch.setattr("plantwatch.ingest.history.spool._MARK_CELLS", 10)
    monkeypatch.setattr("plantwatch.ingest.history.spool._MEMORY_BYTES", 0)
    spool_backtest(bundle, long(rows)).write_scores(tmp_path / "scores.csv")
    written = pl.read_csv(tmp_path / "scores.csv")
    assert written["time"].to_list() == [format_time(T0 + 1000 * second) for second in range(400)]
    assert_allclose(written["score"].to_numpy(), whole.scores, rtol=1e-4)


@pytest.mark.parametrize("share", [0.01, 0.04])
def test_a_model_of_a_compressed_history_is_neither_noisy_nor_blind_on_the_raw_stream(share):
    past, normal, faulty = stretches()
    times, values = past.table()
    bundle = train(wide(times, swinging_door(values, share)))
    assert_is_quiet(bundle, wide(*normal.table()))
    assert caught(bundle, wide(*faulty.table()), faulty.faults) >= 7


def test_an_export_too_short_to_show_its_compression_is_read_as_the_training_history_was():
    past, normal, _ = (each.table() for each in stretches())
    bundle = train(wide(past.times, swinging_door(past.values, 0.04)))
    short = wide(normal.times[:400], swinging_door(normal.values, 0.04)[:400])
    assert short.interpolated is None
    assert run_backtest(bundle, short).active[:350].mean() < 0.1


def test_a_model_of_averages_suits_averaged_readings_and_inspect_tells_raw_ones_from_them():
    def averaged(simulation):
        times, values = simulation.table()
        return wide(times[9::10], values.reshape(-1, 10, 30).mean(1))

    past, normal, _ = stretches(period=6000)
    bundle = train(averaged(past))
    assert_is_quiet(bundle, averaged(normal))
    assert inspect_history(averaged(normal), bundle).comparison.unlike == []
    unlike = inspect_history(wide(*normal.table()), bundle).comparison.unlike
    assert sum(difference.aspect == "rate" for difference in unlike) == 30
