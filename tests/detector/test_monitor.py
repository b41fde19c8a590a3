"""Outages, downtime and averaged histories, through the backtest."""

import numpy as np
import polars as pl
import pytest

from plantwatch.alarms.incidents import incident_ids
from plantwatch.cli.adjust import adjust
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.downtime import Downtime
from plantwatch.detector.settings import TrainSettings
from plantwatch.errors import InputError
from plantwatch.evaluation.backtest import run_backtest
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.history import from_frame
from plantwatch.ingest.times import format_time, parse_time
from plantwatch.partitioner.partitions import Partition
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle


def frame_of(simulation):
    times, values = simulation.table()
    return pl.DataFrame({"time": times, **dict(zip(simulation.plant.names, values.T, strict=True))})


@pytest.fixture(scope="module")
def large():
    past = simulate(SimulationSettings(1000, 3000, 11))
    units = [Partition(f"unit-{number}", unit, None) for number, unit in enumerate(past.plant.units)]
    bundle = train_bundle(plan_training(from_frame(frame_of(past)), TrainSettings(model="linear"), units))
    return bundle, frame_of(simulate(SimulationSettings(1000, 400, 11, start=past.settings.end)))


@pytest.mark.parametrize("ticks", [1, 4, 10])
def test_an_outage_too_short_for_a_gap_raises_nothing(large, ticks):
    bundle, frame = large
    assert run_backtest(bundle, from_frame(pl.concat([frame[:200], frame[200 + ticks :]]))).alarms == []


@pytest.mark.parametrize("ticks", [11, 90])
def test_a_gateway_outage_over_a_thousand_sensors_is_one_incident_that_its_end_closes(large, ticks):
    bundle, frame = large
    alarms = run_backtest(bundle, from_frame(pl.concat([frame[:200], frame[200 + ticks :]]))).alarms
    steps = [(alarm.kind, alarm.state, parse_time(alarm.time)) for alarm in alarms]
    began, ended = frame["time"][200], frame["time"][200 + ticks]
    assert steps == 20 * [("silence", "open", began)] + 20 * [("silence", "closed", ended)]
    assert len(set(incident_ids(alarms).values())) == 1


def test_a_partition_that_ends_before_the_others_stays_under_alarm(plant, trained):
    values = plant.values(200, 1)
    values[1, 120:] = np.nan
    backtest = run_backtest(trained(false_alarms_per_day=0.01), plant.history(values))
    assert [(alarm.partition, alarm.kind, alarm.state) for alarm in backtest.alarms] == [("p1", "silence", "open")]
    assert backtest.active.tolist() == [False] * 120 + [True] * 80


def shut_down(values, ticks):
    values[:, ticks] *= 0
    return values


def span(plant, first, stop):
    return "/".join(format_time(plant.start + tick * plant.period) for tick in (first, stop))


@pytest.mark.parametrize("rule", ["p1s0 == 0", "p1s0<1", "p1s0 == Off", None])
def test_downtime_is_neither_learnt_nor_scored(plant, trained, rule):
    down = slice(300, 400)
    settings = {"false_alarms_per_day": 0.01, "downtime": (rule or span(plant, 300, 400),)}
    bundle = plant.train(shut_down(plant.values(1500, 0), down), **settings)
    assert (bundle.manifest.training.ticks, np.nanmin(bundle.arrays["lowest"]) > 30) == (1400, True)

    values = shut_down(plant.values(600, 1), down)
    values[0, 280:300, 2] += 20
    values[2, 500:520, 1] += 8
    backtest = run_backtest(bundle, plant.history(values))
    ticks = [(a.partition, a.state, (parse_time(a.time) - plant.start) // plant.period) for a in backtest.alarms]
    assert [step for step in ticks if step[1] != "update"][:3] == [
        ("p0", "open", 280),
        ("p0", "closed", 300),
        ("p2", "open", 500),
    ]
    assert np.flatnonzero(np.isnan(backtest.scores)).tolist() == [*range(5), *range(300, 405)]


def test_silence_counts_only_after_planned_downtime(plant, trained, tmp_path):
    trained(false_alarms_per_day=0.01).save(tmp_path / "old")
    adjust(tmp_path / "old", tmp_path / "new", downtime=[span(plant, 100, 200)])
    for back, silent_from in ((205, []), (230, [200])):
        values = plant.values(300, 1)
        values[0, 100:back] = np.nan
        alarms = run_backtest(Bundle.load(tmp_path / "new"), plant.history(values)).alarms
        assert [(parse_time(a.time) - plant.start) // plant.period for a in alarms if a.state == "open"] == silent_from


def steps_of(plant, bundle, values):
    alarms = run_backtest(bundle, plant.history(values)).alarms
    return [(a.partition, a.kind, a.state, (parse_time(a.time) - plant.start) // plant.period) for a in alarms]


@pytest.mark.parametrize("back", [105, 150, 300])
def test_a_conditions_sensor_does_not_hide_another_partitions_outage(plant, trained, back):
    values = plant.values(300, 1)
    values[0, 100:back] = np.nan
    plain, watching = (trained(false_alarms_per_day=0.01, downtime=rules) for rules in [(), ("p1s0 == 0",)])
    assert steps_of(plant, watching, values) == steps_of(plant, plain, values)
    assert len(steps_of(plant, plain, values)) == {105: 0, 150: 2, 300: 1}[back]


@pytest.mark.parametrize(("back", "silent"), [(205, []), (230, [("open", 200), ("closed", 230)])])
def test_a_partition_may_be_quiet_while_a_condition_holds(plant, trained, back, silent):
    values = shut_down(plant.values(300, 1), slice(100, 200))
    values[0, 100:back] = np.nan
    bundle = trained(false_alarms_per_day=0.01, downtime=("p1s0 == 0",))
    assert steps_of(plant, bundle, values) == [("p0", "silence", *step) for step in silent]


def test_a_feed_that_dies_in_planned_downtime_is_silent_from_its_end(plant, trained):
    values = plant.values(300, 1)
    values[0, 150:] = np.nan
    bundle = trained(false_alarms_per_day=0.01, downtime=(span(plant, 100, 200),))
    assert steps_of(plant, bundle, values) == [("p0", "silence", "open", 200)]


def test_adjusting_the_sensitivity_gives_the_bundle_that_training_would(trained, tmp_path):
    trained().save(tmp_path / "old")
    adjust(tmp_path / "old", tmp_path / "new", false_alarms_per_day=0.01)
    assert Bundle.load(tmp_path / "new").id == trained(false_alarms_per_day=0.01).id


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("P102 == 0", "not modelled"),
        ("P101 == broken", "write a number"),
        ("P101 = 0", "is no downtime"),
        ("2026-03-04/2026-03-02", "is no downtime"),
    ],
)
def test_a_wrong_rule_is_explained(rule, complaint):
    with pytest.raises(InputError, match=complaint):
        Downtime([rule], ["P101"])


def test_a_model_of_averaged_history_is_calm_on_the_raw_stream():
    rng = np.random.default_rng(0)
    signal = np.sin(np.arange(30_000) / 300)[:, None] * [1, 2, 3] + 0.3 * rng.normal(size=(30_000, 3))
    times = 1_767_225_600_000 + 6_000 * np.arange(1, 30_001)
    raw = pl.DataFrame({"time": times, **dict(zip("abc", signal.T, strict=True))})
    means = raw[:20_000].group_by(pl.int_range(pl.len()) // 10).agg(pl.max("time"), pl.mean(*"abc")).drop("literal")

    def under_alarm(average):
        bundle = train_bundle(plan_training(from_frame(means), TrainSettings(model="linear", average=average)))
        return run_backtest(bundle, from_frame(pl.concat([raw[20_000:], raw[20_000::7]]))).active.mean()

    assert under_alarm(True) < 0.02 < under_alarm(False)
