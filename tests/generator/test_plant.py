import tracemalloc

import numpy as np
import pytest

from plantwatch.generator.plant import Plant
from plantwatch.generator.simulation import SimulationSettings, simulate

DAY = 86_400_000


def table(**settings):
    return simulate(SimulationSettings(**settings)).table()


def columns(**settings):
    simulation = simulate(SimulationSettings(**settings))
    return dict(zip(simulation.plant.names, simulation.table().values.T, strict=True))


@pytest.mark.parametrize("sensors", [3, 4, 11, 50, 51, 137, 1201])
def test_any_number_of_sensors_is_simulated_exactly(sensors):
    simulation = simulate(SimulationSettings(sensors=sensors, ticks=7))
    values = simulation.table().values
    assert values.shape == (7, sensors)
    assert np.isfinite(values).all()
    assert len(set(simulation.plant.names)) == sensors


def test_a_thousand_sensors_are_twenty_units_of_fifty_in_five_areas():
    plant = Plant.design(1000, seed=0)
    assert [len(unit) for unit in plant.units] == [50] * 20
    assert len(set(plant.locations.values())) == 5
    assert all(len({plant.locations[name] for name in unit}) == 1 for unit in plant.units)


def test_the_seed_decides_the_readings():
    first, again, other = (table(sensors=20, ticks=50, seed=seed).values for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert (first[:, 0] != other[:, 0]).all()


def test_stretches_join_without_a_seam():
    head = SimulationSettings(sensors=120, ticks=700)
    parts = simulate(head).table(), table(sensors=120, ticks=1800, start=head.end)
    whole = table(sensors=120, ticks=2500)
    assert np.array_equal(np.concatenate([part.times for part in parts]), whole.times)
    np.testing.assert_allclose(np.vstack([part.values for part in parts]), whole.values, atol=0.0011)


def test_ticks_fall_on_multiples_of_the_period():
    assert table(sensors=3, ticks=3, start=10_001, period=5000).times.tolist() == [15_000, 20_000, 25_000]


@pytest.mark.parametrize("period", [1000, 60_000])
def test_a_short_history_covers_the_range_of_a_later_stretch(period):
    history = table(sensors=100, ticks=3000, period=period)
    later = table(sensors=100, ticks=3000, period=period, start=int(history.times[0]) + 100 * DAY + DAY // 2).values
    assert not np.array_equal(later, history.values)
    assert np.mean((later < history.values.min(axis=0)) | (later > history.values.max(axis=0))) < 0.02


def test_flow_upstream_follows_flow_downstream_with_a_lag():
    plant = columns(sensors=50, ticks=3000)
    match = [np.corrcoef(plant["FIT105"][: 3000 - lag], plant["FIT101"][lag:])[0, 1] for lag in range(40)]
    assert 8 < np.argmax(match) < 30
    assert max(match) > 0.8


def test_pumps_change_over_and_one_always_runs():
    plant = columns(sensors=10, ticks=2000)
    assert set(zip(plant["P101A"], plant["P101B"], strict=True)) == {(0, 1), (1, 0), (1, 1)}


def test_demand_is_higher_by_day_than_by_night():
    by_minute = columns(sensors=3, ticks=60 * 1440)["FIT101"].reshape(60, 1440).mean(axis=0)
    assert by_minute[600:840].mean() > by_minute[np.r_[-120:120]].mean() + 4


def test_memory_does_not_grow_with_the_ticks():
    def peak(ticks):
        tracemalloc.start()
        for _ in simulate(SimulationSettings(sensors=100, ticks=ticks)).rows():
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    short = peak(4000)
    assert peak(40_000) < 1.2 * short


def test_at_mixed_rates_slow_instruments_skip_ticks():
    every, mixed = (columns(sensors=10, ticks=21, reporting=reporting) for reporting in ("every-tick", "mixed"))
    assert np.array_equal(mixed["LIT101"], every["LIT101"])
    assert np.flatnonzero(~np.isnan(mixed["TIT101"])).tolist() == [0, 5, 10, 15, 20]
    assert np.array_equal(mixed["TIT101"][::5], every["TIT101"][::5])


def test_on_change_no_value_is_sent_twice_running_and_no_switch_is_lost():
    every, sparse = (columns(sensors=10, ticks=2500, reporting=reporting) for reporting in ("every-tick", "on-change"))
    for values in sparse.values():
        assert not np.isnan(values[0])
        assert np.diff(values[~np.isnan(values)]).all()
    assert np.array_equal(~np.isnan(sparse["P101A"][1:]), np.diff(every["P101A"]) != 0)
