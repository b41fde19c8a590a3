import numpy as np
import pytest

from plantwatch.alarms.ledger import open_alarms
from plantwatch.detector.detector import Detector
from plantwatch.detector.policy import Policy
from plantwatch.detector.settings import TrainSettings
from plantwatch.ingest.times import format_time

WEEK = 7 * 1440


def story(detection, partition, kind):
    return [alarm for alarm in detection.alarms if (alarm.partition, alarm.kind) == (partition, kind)]


def test_one_fault_is_one_episode_that_names_its_sensor(plant, trained):
    values = plant.values(300, 1)
    values[0, 140:170, 2] += 8
    detection = plant.detect(trained(), values)
    opened, *updates, closed = story(detection, "p0", "process")
    started = format_time(plant.start + 140 * plant.period)
    assert (opened.id, opened.state, opened.time, opened.location) == (f"p0/{started}/process", "open", started, "hall")
    assert [(alarm.id, alarm.state) for alarm in updates] == [(opened.id, "update")] * len(updates)
    assert (closed.id, closed.state, closed.score) == (opened.id, "closed", np.nanmax(detection.scores[0]))
    assert detection.active[0, 140:170].all()
    assert not detection.active[0, 190:].any()
    first = opened.sensors[0]
    assert (first.name, first.value) == ("p0s2", values[0, 140, 2])
    assert first.expected == pytest.approx(first.value - 8, abs=3)
    assert [s.share for s in opened.sensors] == sorted((s.share for s in opened.sensors), reverse=True)


@pytest.mark.parametrize("stuck", [50.0, np.nan])
def test_a_frozen_or_silent_sensor_is_named_and_does_not_blind_its_partition(plant, trained, stuck):
    values = plant.values(400, 1)
    values[0, 50:350, 1] = stuck
    values[0, 250:270, 4] += 8
    detection = plant.detect(trained(), values)
    opened, closed = story(detection, "p0", "sensor")
    assert [(s.name, s.value) for s in opened.sensors] == [("p0s1", None if np.isnan(stuck) else stuck)]
    assert closed.time == format_time(plant.start + 350 * plant.period)
    assert detection.scores[0, 120:250].max() < 1
    assert story(detection, "p0", "process")[-1].sensors[0].name == "p0s4"


def test_a_sensor_that_rests_in_normal_history_is_not_frozen(plant):
    history, values = plant.values(1500, 0), plant.values(500, 1)
    history[0, :, 0], values[0, :, 0] = np.arange(1500) // 50 % 2, 1
    assert story(plant.detect(plant.train(history), values), "p0", "sensor") == []


def test_a_sensor_never_seen_is_masked_and_raises_nothing(plant, trained):
    values = plant.values(500, 1)
    values[0, :, 3] = np.nan
    assert not plant.detect(trained(), values).active[0].any()


def test_a_gap_closes_open_alarms_and_warms_up_again(plant, trained):
    detector, values = Detector(trained()), plant.values(100, 1)
    values[0, 60:, 2] += 8
    values[1, 60:, 0] = np.nan
    opened = [alarm.id for alarm in open_alarms(detector.step(plant.ticks(values)).alarms)]
    after = detector.step(plant.ticks(plant.values(50, 2), first=500))
    gap = format_time(plant.start + 100 * plant.period)
    assert len(opened) == 2
    assert [(a.id, a.state, a.time) for a in after.alarms] == [(name, "closed", gap) for name in opened]
    assert np.isnan(after.scores).sum(1).tolist() == [5, 5, 5]


def test_an_offset_stays_open_for_a_week_and_a_slow_ramp_is_caught(plant, trained):
    values = plant.values(2 * WEEK, 1)
    values[0, WEEK:, 2] += 4
    values[2, :, 1] += np.linspace(0, 4, 2 * WEEK)
    active = plant.detect(trained(), values).active
    assert active[0, WEEK + 5 :].all()
    assert active[2, -1440:].all()


@pytest.mark.parametrize("asked", [1, 10])
def test_false_alarms_stay_within_twice_what_was_asked(plant, asked):
    bundle = plant.train(plant.values(6000, 0), false_alarms_per_day=asked)
    opened = [alarm for alarm in plant.detect(bundle, plant.values(3 * WEEK, 1)).alarms if alarm.state == "open"]
    assert 0.1 * asked < len(opened) / 21 <= 2 * asked


def test_faults_and_a_sentinel_in_the_history_do_not_blind_it(plant):
    history, values = plant.values(5000, 0), plant.values(3000, 1)
    history[0, 700, 2] = -9999
    history[0, 1500:1540, 2] += 10
    history[0, 3300:3330, 4] -= 10
    history[0, 4400:4403, 0] += 30
    values[0, 100:, 2] += 6
    assert plant.detect(plant.train(history), values).active[0, 105:].all()


@pytest.mark.parametrize("period", [1000, 60_000])
def test_drift_is_absorbed_over_hours_but_only_up_to_the_ceiling(period):
    limits = {"usual": np.ones(2), "threshold": np.full(2, 2.0), "ceiling": np.full(2, 4.0)}
    hour = 3_600_000 // period
    scores = np.array([[3.0], [9.0]]).repeat(48 * hour, 1)
    active = Policy(limits, TrainSettings(adaptation_hours=6), period).step(np.arange(2), scores / 2)[0]
    assert 4 < active[0].sum() / hour < 8
    assert active[1].all()


def test_messages_carry_the_peak_so_far_and_the_duration(plant, trained):
    values = plant.values(300, 1)
    values[0, 140:170, 2] += 8
    detection = plant.detect(trained(), values)
    opened, *_, closed = story(detection, "p0", "process")
    assert (opened.peak, opened.duration) == (opened.score, 0)
    assert (closed.peak, closed.duration) == (np.nanmax(detection.scores[0]), 60 * detection.active[0].sum())


@pytest.mark.parametrize("model", ["linear", "egad", "mlad"])
def test_a_broken_sensor_takes_the_blame_and_names_the_neighbours_it_disagrees_with(plant, trained, model):
    values = plant.values(200, 1)
    values[0, 140:170, 5] += 12
    for alarm in story(plant.detect(trained(model=model), values), "p0", "process") or [None]:
        first, *others = alarm.sensors
        assert first.name == "p0s5"
        assert first.share > 3 * others[0].share
        assert first.disagrees_with
        assert set(first.disagrees_with) < set(plant.partitions[0].sensors) - {"p0s5"}
        assert {name for other in others for name in other.disagrees_with} <= {"p0s5"}


@pytest.mark.parametrize("absurd", [-9999, 1e6, 1e308, np.inf])
def test_a_flickering_absurd_value_is_one_sensor_alarm_and_does_not_blind_its_partition(plant, trained, absurd):
    values = plant.values(400, 1)
    values[0, 50:350:4, 1] = absurd
    values[0, 250:270, 4] += 8
    detection = plant.detect(trained(), values)
    opened, closed = story(detection, "p0", "sensor")
    assert ([s.name for s in opened.sensors], closed.state) == (["p0s1"], "closed")
    raised = [alarm for alarm in story(detection, "p0", "process") if alarm.state == "open"]
    assert [alarm.sensors[0].name for alarm in raised] == ["p0s4"]


def test_a_sensor_that_freezes_raises_no_process_alarm_first(plant, trained):
    values = plant.values(200, 1)
    values[0, 100:150, 5] = values[0, 100, 5]
    assert [(a.kind, a.state) for a in plant.detect(trained(), values).alarms if a.partition == "p0"] == [
        ("sensor", "open"),
        ("sensor", "closed"),
    ]
