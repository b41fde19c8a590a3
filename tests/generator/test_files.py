import numpy as np
import pytest

from plantwatch.generator.files import write_history
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.history import read_history


@pytest.mark.parametrize("name", ["history.csv", "history.parquet"])
@pytest.mark.parametrize("long", [False, True])
def test_a_history_reads_back_as_exactly_the_simulated_readings(tmp_path, name, long):
    simulation = simulate(SimulationSettings(sensors=12, ticks=1500, period=250, faults=8, reporting="mixed"))
    write_history(simulation, tmp_path / name, long)
    history = read_history(tmp_path / name)
    read = history.readings({name: column for column, name in enumerate(simulation.plant.names)})
    read, made = (
        np.sort(np.concatenate(list(each)), order=["time", "sensor"]) for each in (read, simulation.readings())
    )
    assert np.array_equal(read, made)
    assert history.locations == (simulation.plant.locations if long else {})


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    path = tmp_path / "history.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_history(simulate(SimulationSettings(sensors=3)), path, on_progress=interrupt)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
