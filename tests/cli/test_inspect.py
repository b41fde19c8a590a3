import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from histories import SAMPLES, T0
from plantwatch.broker.client import Kafka
from plantwatch.cli.inspect import inspect
from plantwatch.cli.replay import replay
from plantwatch.cli.train import train
from plantwatch.errors import InputError

NAMES = ["FIT101", "LIT101", "AIT201", "PIT301", "TIT401", "DPIT501", "Pressure"]


def plant(start, seed):
    columns = dict(zip(NAMES, np.random.default_rng(seed).normal(size=(len(NAMES), 600)), strict=True))
    return pl.DataFrame({"time": T0 + 1000 * np.arange(start, start + 600), **columns})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    plant(-600, 0).write_csv(folder / "past.csv")
    train(folder / "past.csv", folder / "bundle", model="linear")
    changed = plant(0, 1).with_columns(
        pl.col("LIT101") + 10,
        pl.col("AIT201") * 3,
        pl.when(pl.col("time") % 5000 == 0).then("PIT301"),
        extra=1,
    )
    changed.rename({"TIT401": "Line1/tit_401", "Pressure": "Presure"}).drop("DPIT501").write_csv(folder / "changed.csv")
    return folder


def report(capsys, *arguments, **flags):
    capsys.readouterr()
    inspect(*arguments, as_json=True, **flags)
    return json.loads(capsys.readouterr().out)


def assert_finds_the_changes(comparison):
    assert comparison["only_here"] == {"Line1/tit_401": "TIT401", "Presure": "Pressure", "extra": None}
    assert (comparison["matched"], comparison["only_in_bundle"]) == (4, ["DPIT501", "Pressure", "TIT401"])
    unlike = {(each["sensor"], each["aspect"]) for each in comparison["unlike"]}
    assert unlike - {("PIT301", "noise")} == {("LIT101", "level"), ("AIT201", "noise"), ("PIT301", "rate")}


def test_a_file_is_described_with_what_was_left_out(capsys):
    inspect(SAMPLES / "wadi-attack.csv")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {
        "Format wide CSV",
        "Span 2026-03-17T12:59:54Z to 2026-03-17T13:00:05Z",
        "Period 1s",
        "Sensors 3: 2 analogue, 1 discrete",
        "Note Left out, as no value: LS101_AL",
        "Note Left out, as a row number: Row",
        "P101 discrete 12 1s 0 1 1 0",
    } <= set(lines)


def test_gaps_are_listed(tmp_path, capsys):
    pl.concat([plant(0, 0), plant(7200, 1)]).write_parquet(tmp_path / "broken.parquet")
    assert report(capsys, tmp_path / "broken.parquet")["gaps"] == [["2026-03-17T13:10:09Z", "2026-03-17T15:00:00Z"]]


def test_a_single_row_has_no_period(tmp_path, capsys):
    plant(0, 0)[:1].write_csv(tmp_path / "row.csv")
    found = report(capsys, tmp_path / "row.csv")
    assert (found["period_ms"], len(found["sensors"])) == (None, len(NAMES))


def test_a_bundle_shows_renamed_sensors_and_those_unlike_its_training(folder, capsys):
    assert_finds_the_changes(report(capsys, folder / "changed.csv", folder / "bundle")["comparison"])


def test_more_of_the_same_is_not_unlike(folder, tmp_path, capsys):
    plant(0, 2).write_csv(tmp_path / "same.csv")
    assert report(capsys, tmp_path / "same.csv", folder / "bundle")["comparison"]["unlike"] == []


def test_a_name_is_shown_as_text(tmp_path, capsys):
    plant(0, 0).rename({"FIT101": "\x1b[2J[bold]x"}).write_csv(tmp_path / "odd.csv")
    inspect(tmp_path / "odd.csv")
    assert "?[2J[bold]x" in capsys.readouterr().out


def test_inspect_loads_no_torch(folder):
    script = (
        "import sys; from plantwatch.cli.main import app; app(standalone_mode=False); print('torch' in sys.modules)"
    )
    command = [sys.executable, "-P", "-c", script, "inspect", "changed.csv", "--bundle", "bundle"]
    output = subprocess.check_output(command, text=True, cwd=folder)
    assert "Presure (like Pressure)" in output
    assert output.endswith("False\n")


@pytest.mark.parametrize(
    "flags", [{}, {"history": SAMPLES, "format": "kepware"}, {"brokers": "127.0.0.1:1", "timezone": "UTC"}]
)
def test_options_that_would_be_ignored_are_refused(flags):
    with pytest.raises(InputError, match=r"give either|leave them out"):
        inspect(**flags)


def test_a_topic_is_inspected_as_a_file_is(folder, brokers, topic, capsys):
    replay(folder / "changed.csv", brokers, topic)
    found = report(capsys, brokers=brokers, topic=f"{topic}*", bundle=folder / "bundle")
    assert (found["format"], found["period_ms"], found["ticks"]) == ("native messages", 1000, 600)
    assert_finds_the_changes(found["comparison"])


def test_a_topic_without_readings_says_why(brokers, topic):
    kafka = Kafka(brokers)
    kafka.create_topic(topic)
    with pytest.raises(InputError, match="holds no message"):
        inspect(brokers=brokers, topic=topic)
    message = {"timestamp": T0, "values": [{"id": "PLC.FIT101", "v": 1.5, "q": True, "t": T0}]}
    kafka.publish(topic, [("", json.dumps(message).encode())])
    with pytest.raises(InputError, match="--format kepware"):
        inspect(brokers=brokers, topic=topic)
