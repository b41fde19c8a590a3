import json

import numpy as np
import polars as pl
import pytest

from plantwatch.cli.evaluate import evaluate
from plantwatch.cli.train import train
from plantwatch.errors import InputError
from plantwatch.generator.faults import write_truth
from plantwatch.generator.files import write_history
from plantwatch.generator.simulation import SimulationSettings, simulate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, past = tmp_path_factory.mktemp("plant"), SimulationSettings(sensors=30, seed=7)
    write_history(simulate(past), folder / "past.parquet")
    train(folder / "past.parquet", folder / "bundle", model="linear")
    faulty = simulate(SimulationSettings(sensors=30, seed=7, start=past.end, ticks=2000, faults=8))
    write_history(faulty, folder / "new.parquet")
    write_truth(faulty.faults, folder / "faults.jsonl")
    return folder


def test_every_kind_of_planted_fault_is_caught(folder, capsys):
    evaluate(folder / "bundle", folder / "new.parquet", truth=folder / "faults.jsonl")
    printed = capsys.readouterr().out
    assert "8 of 8 caught" in printed
    assert "False alarms  0 " in printed


def test_labels_change_no_alarm(folder, capsys):
    def ticks_under_alarm(seed):
        labels = np.random.default_rng(seed).random(2000) < 0.3
        pl.read_parquet(folder / "new.parquet").with_columns(label=labels).write_parquet(folder / "labelled.parquet")
        evaluate(folder / "bundle", folder / "labelled.parquet", json=True)
        figures = json.loads(capsys.readouterr().out)
        assert figures["roc"] == pytest.approx(0.5, abs=0.05)
        return round(figures["recall"] * labels[100:].sum() / figures["precision"])

    assert ticks_under_alarm(0) == ticks_under_alarm(1)


def test_an_alarm_that_is_always_on_is_not_passed_off_as_a_catch(folder, capsys):
    frame = pl.read_parquet(folder / "new.parquet")
    shifted = frame.with_columns(pl.col("LIT101") * 3, label=pl.int_range(pl.len()).is_between(1000, 1010))
    shifted.write_parquet(folder / "shifted.parquet")
    evaluate(folder / "bundle", folder / "shifted.parquet")
    printed = capsys.readouterr()
    assert "1 of 1 caught, 1 by an alarm that was open before" in printed.out
    assert "most of the time is under alarm" in printed.err


def test_a_file_without_labels_says_what_to_give(folder):
    with pytest.raises(InputError, match="--truth"):
        evaluate(folder / "bundle", folder / "new.parquet")
