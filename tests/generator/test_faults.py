from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from plantwatch.errors import InputError
from plantwatch.generator.faults import KINDS, Fault
from plantwatch.generator.simulation import SimulationSettings, simulate

MINUTE = 60_000


@pytest.fixture(scope="module")
def normal():
    return simulate(SimulationSettings(sensors=100, ticks=2500, seed=3)).table()


@pytest.fixture(scope="module")
def faulty():
    return simulate(SimulationSettings(sensors=100, ticks=2500, seed=3, faults=16))


def episodes(kind, faulty, normal):
    """For each fault of a kind: what its sensor read, what it would have read, and its whole normal history."""
    values = faulty.table().values
    faults = [fault for fault in faulty.faults if fault.kind == kind]
    assert len(faults) == 2
    for fault in faults:
        during = (fault.start <= normal.times) & (normal.times <= fault.end)
        column = faulty.plant.names.index(fault.sensors[0])
        yield values[during, column], normal.values[during, column], normal.values[:, column]


def test_faults_come_in_every_kind_after_the_warm_up_and_apart(faulty):
    assert {fault.kind for fault in faulty.faults} == set(KINDS)
    assert faulty.faults[0].start >= faulty.settings.first_tick + 150 * MINUTE
    assert faulty.faults[-1].end < faulty.settings.end
    assert all(later.start - earlier.end > 30 * MINUTE for earlier, later in pairwise(faulty.faults))


def test_a_sensor_fault_changes_only_the_readings_that_the_truth_names(faulty, normal):
    faults = tuple(fault for fault in faulty.faults if fault.kind != "stuck_actuator")
    changed = replace(faulty, faults=faults).table().values != normal.values
    for fault in faults:
        cells = (fault.start <= normal.times) & (normal.times <= fault.end), faulty.plant.names.index(fault.sensors[0])
        assert changed[cells].mean() > 0.9
        changed[cells] = False
    assert not changed.any()


@pytest.mark.parametrize(("kind", "least"), [("spike", 2.5), ("offset", 1)])
def test_spikes_and_offsets_shift_the_reading(kind, least, faulty, normal):
    for read, true, history in episodes(kind, faulty, normal):
        assert abs(read - true).min() > least * history.std()
        assert (read - true).std() < 0.05 * history.std()


def test_a_drift_starts_unseen_and_grows(faulty, normal):
    for read, true, history in episodes("drift", faulty, normal):
        error = abs(read - true) / history.std()
        assert error[0] < 0.2 < 2 < error[-1]
        assert (np.diff(error) > 0).all()


def test_noise_makes_a_sensor_rough(faulty, normal):
    for read, true, _ in episodes("noise", faulty, normal):
        assert np.diff(read).std() > 3 * np.diff(true).std()


def test_a_dropout_sends_nothing(faulty, normal):
    silent = [read for read, _, _ in episodes("dropout", faulty, normal)]
    assert np.isnan(np.concatenate(silent)).all()
    assert sum(map(len, faulty.readings())) == normal.values.size - sum(map(len, silent))


def test_a_broken_relation_stays_inside_the_normal_range(faulty, normal):
    for read, true, history in episodes("broken_relation", faulty, normal):
        assert history.min() <= read.min() < read.max() <= history.max()
        assert np.corrcoef(read[5:-5], true[5:-5])[0, 1] < -0.9


def test_a_stuck_valve_lets_its_tank_level_stray(faulty, normal):
    fault = next(fault for fault in faulty.faults if fault.kind == "stuck_actuator")
    valve, level, _ = map(faulty.plant.names.index, fault.sensors)
    during = (fault.start <= normal.times) & (normal.times <= fault.end)
    values = faulty.table().values[during]
    assert values[:25, valve].std() < 0.6
    assert abs(values[:, level] - normal.values[during, level]).max() > normal.values[:, level].std()


def test_a_fault_of_ones_own_may_last_for_days():
    simulation = simulate(SimulationSettings(sensors=3, ticks=5000))
    start = simulation.settings.first_tick + 200 * MINUTE
    flow = (
        replace(simulation, faults=(Fault("frozen", ("FIT101",), start, start + 4000 * MINUTE),)).table().values[:, 1]
    )
    assert set(flow[200:4201]) == {simulation.table().values[200, 1]}
    assert flow[4201] != flow[4200]


def test_crowded_faults_overlap_only_in_different_units():
    simulation = simulate(SimulationSettings(sensors=500, ticks=400, faults=25))
    assert len(simulation.faults) == 25
    assert max(fault.end for fault in simulation.faults) < simulation.settings.end
    for unit in simulation.plant.units:
        faults = [fault for fault in simulation.faults if fault.sensors[0] in unit]
        assert all(earlier.end < later.start for earlier, later in pairwise(faults))


def test_the_smallest_plant_has_every_kind_of_fault():
    simulation = simulate(SimulationSettings(sensors=3, ticks=1000, faults=8))
    assert {fault.kind for fault in simulation.faults} == set(KINDS)
    assert simulation.table().values.shape == (1000, 3)


def test_too_many_faults_are_refused_with_a_length_that_holds_them():
    with pytest.raises(InputError, match=r"no room for 5 faults.*--ticks 550"):
        simulate(SimulationSettings(sensors=10, ticks=100, faults=5))
    assert len(simulate(SimulationSettings(sensors=10, ticks=550, faults=5)).faults) == 5
