import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.partitioner.partitions import Partition
from plantwatch.partitioner.split import PartitionSettings, partition_sensors
from plantwatch.partitioner.umap_dbscan import cluster_sensors


def groups(*sizes, ticks=1500):
    """Sensors that follow their group's wandering signal, some of them upside down."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(len(sizes)), sizes)
    signals = lfilter([0.3], [1, -0.95], rng.normal(size=(ticks, len(sizes))), axis=0)
    values = signals[:, group] * rng.choice([-1, 1], len(group)) + 0.2 * rng.normal(size=(ticks, len(group)))
    return [f"{chr(ord('a') + each)}{number:03}" for number, each in enumerate(group)], values


def split(names, values, locations=None, **settings):
    settings = PartitionSettings(**settings)
    partitions = partition_sensors(names, values, locations or {}, settings)
    assert sorted(name for partition in partitions for name in partition.sensors) == sorted(names)
    assert max(len(partition.sensors) for partition in partitions) <= settings.max_size
    assert len({partition.name for partition in partitions}) == len(partitions)
    return partitions


def letters(partitions):
    return ["".join(sorted({name[0] for name in partition.sensors})) for partition in partitions]


@pytest.mark.parametrize(("sensors", "seed"), [(130, 101), (400, 102), (1000, 103)])
def test_the_planted_units_are_found_without_locations(sensors, seed):
    simulation = simulate(SimulationSettings(sensors=sensors, ticks=2000, seed=seed))
    plant = simulation.plant
    found = {name: part.name for part in split(plant.names, simulation.table().values) for name in part.sensors}
    assert adjusted_rand_score([sensor.unit for sensor in plant.sensors], [found[name] for name in plant.names]) > 0.9


def test_a_shared_daily_cycle_does_not_join_unrelated_groups():
    names, values = groups(30, 10, 60, 15)
    values += 4 * np.sin(2 * np.pi * np.arange(len(values)) / 288)[:, None]
    assert letters(split(names, values)) == ["a", "b", "c", "d"]


def test_gaps_and_absurd_values_do_not_hide_the_groups():
    names, values = groups(40, 40, 40)
    values[np.random.default_rng(1).random(values.shape) < 0.2] = np.nan
    values[100], values[200], values[300:302] = -9999, 1e308, np.inf
    assert letters(split(names, values)) == ["a", "b", "c"]


@pytest.mark.parametrize("method", ["spectral", "umap-dbscan"])
def test_the_column_order_changes_nothing(method):
    names, values = groups(80, 30, 5)
    order = np.random.default_rng(1).permutation(len(names))
    assert split([names[i] for i in order], values[:, order], method=method) == split(names, values, method=method)


def test_a_plant_under_the_limit_stays_whole_across_locations():
    names, values = groups(20, 20)
    assert split(names, values, {name: name[0] for name in names}) == (Partition("plant-1", tuple(names), None),)


def test_locations_are_kept_apart_and_name_their_partitions():
    names, values = groups(40, 40, 40)
    locations = dict.fromkeys(names[:80], "intake") | dict.fromkeys(names[80:100], "dosing")
    assert [(part.name, part.location, part.sensors) for part in split(names, values, locations)] == [
        ("plant-1", None, tuple(names[100:])),
        ("dosing-1", "dosing", tuple(names[80:100])),
        ("intake-1", "intake", tuple(names[:40])),
        ("intake-2", "intake", tuple(names[40:80])),
    ]


def test_a_location_for_each_sensor_does_not_give_a_partition_for_each():
    names, values = groups(40, 40)
    assert letters(split(names, values, {name: name for name in names})) == ["a", "b"]


def test_constant_and_blank_sensors_fill_up_the_smallest_partition():
    names, values = groups(50, 30, 12)
    values[:, 80:86], values[:, 86:] = 7.0, np.nan
    assert letters(split(names, values)) == ["a", "bc"]


@pytest.mark.parametrize("method", ["spectral", "umap-dbscan"])
@pytest.mark.parametrize("ticks", [1, 50])
def test_a_plant_where_nothing_moves_is_packed_into_few_partitions(method, ticks):
    assert len(split([f"s{number}" for number in range(150)], np.ones((ticks, 150)), method=method)) == 3


@pytest.mark.parametrize("sizes", [(200,), (1,) * 200], ids=["all alike", "all unrelated"])
def test_sensors_with_no_natural_split_leave_no_scraps(sizes):
    partitions = split(*groups(*sizes))
    assert min(len(partition.sensors) for partition in partitions) >= 8
    assert len(partitions) <= 6


@pytest.mark.parametrize("max_size", [2, 3, 10])
@pytest.mark.parametrize("ticks", [2, 300])
def test_any_size_limit_holds(max_size, ticks):
    assert len(split(*groups(7, 14, ticks=ticks), max_size=max_size)) >= 21 / max_size


def test_umap_and_dbscan_keep_unrelated_groups_apart():
    assert letters(split(*groups(50, 50, 50), method="umap-dbscan")) == ["a", "b", "c"]


def test_clusters_hold_like_sensors_and_take_in_the_odd_ones_in_any_column_order():
    _, values = groups(20, 20, 1, 1, 1)
    values[:, :40] *= np.sign(values[:, :40].T @ (values[:, 0] + values[:, 20]))
    values[:, 41], values[:, 42] = 3.0, np.nan
    labels = cluster_sensors(values, seed=0)
    assert set(labels) == {0, 1}
    assert adjusted_rand_score(np.repeat([0, 1], 20), labels[:40]) == 1
    assert np.array_equal(cluster_sensors(values[:, ::-1], seed=0), labels[::-1])


def test_three_sensors_are_one_cluster():
    assert cluster_sensors(groups(1, 1, 1)[1], seed=0).tolist() == [0, 0, 0]
