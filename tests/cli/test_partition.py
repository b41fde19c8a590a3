import pytest
from typer.testing import CliRunner

from plantwatch.cli.main import app
from plantwatch.errors import InputError
from plantwatch.generator.files import write_history
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.partitioner.partitions import read_partitions


def run(*arguments):
    return CliRunner().invoke(app, ["partition", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulation = simulate(SimulationSettings(sensors=100, ticks=1500, seed=7))
    write_history(simulation, tmp_path / "history.parquet", long=True)
    return simulation.plant


def test_partitions_are_the_units_and_are_named_after_their_location(tmp_path, plant):
    result = run("history.parquet", "--out", "partitions.json")
    found = {each.name: set(each.sensors) for each in read_partitions(tmp_path / "partitions.json")}
    assert found == {"intake-1": set(plant.units[0]), "intake-2": set(plant.units[1])}
    assert result.stdout.startswith("intake-1   50 sensors  AIT101, ")


def test_a_locations_file_wins_over_the_history(tmp_path, plant):
    (tmp_path / "locations.csv").write_text("".join(f"{name},east\n" for name in plant.units[1]))
    run("history.parquet", "--locations", "locations.csv", "--out", "partitions.json")
    found = {each.name: set(each.sensors) for each in read_partitions(tmp_path / "partitions.json")}
    assert found == {"intake-1": set(plant.units[0]), "east-1": set(plant.units[1])}


def test_a_flag_wins_over_the_settings_file(tmp_path, plant):
    (tmp_path / "settings.toml").write_text("[partition]\nmax_size = 100\n")
    command = "history.parquet", "--config", "settings.toml", "--out", "partitions.json"
    assert len(run(*command).stdout.splitlines()) == 1
    assert len(run(*command, "--max-size", 60).stdout.splitlines()) == 2


def test_an_unknown_method_is_refused(plant):
    with pytest.raises(InputError, match="kmeans"):
        run("history.parquet", "--method", "kmeans", "--out", "partitions.json")
