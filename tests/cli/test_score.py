import json

import numpy as np
import polars as pl
import pytest

from plantwatch.cli.score import score
from plantwatch.cli.train import train
from plantwatch.errors import InputError
from support import plantwatch


@pytest.fixture
def frame(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 1200))
    values[1, 1100:1110] += 15
    frame = pl.DataFrame({"time": 1_767_225_600 + 60 * np.arange(1200), **dict(zip("abc", values, strict=True))})
    frame[:1000].write_csv(tmp_path / "past.csv")
    train(tmp_path / "past.csv", tmp_path / "bundle", model="linear", false_alarms_per_day=0.01)
    return frame


def test_score_writes_a_row_for_each_tick_and_the_alarms(frame, tmp_path):
    frame[1000:].write_csv(tmp_path / "new.csv")
    done = plantwatch("score", "bundle", "new.csv", "--scores", "scores.csv", "--alarms", "alarms.jsonl", cwd=tmp_path)
    scores = pl.read_csv(tmp_path / "scores.csv")
    assert (scores.columns, len(scores), scores["score"].null_count()) == (["time", "score", "alarm"], 200, 5)
    assert scores["alarm"][99:110].to_list() == [0] + [1] * 10
    first, *_, last = map(json.loads, (tmp_path / "alarms.jsonl").read_text().splitlines())
    assert (first["state"], first["time"], first["score"]) == ("open", *scores.row(100)[:2])
    assert (first["sensors"][0]["name"], last["state"]) == ("b", "closed")
    assert "Alarms: 1." in done.stdout
    assert "warning" not in done.stderr


def test_score_warns_of_unmatched_sensors_and_of_the_training_span(frame, tmp_path, capsys):
    frame.rename({"c": "z"}).write_csv(tmp_path / "new.csv")
    score(tmp_path / "bundle", tmp_path / "new.csv")
    warnings = capsys.readouterr().err
    for fact in ("masked: c", "not scored: z", "overlaps the training span"):
        assert fact in warnings


def test_another_plants_history_is_refused(frame, tmp_path):
    frame.select("time", z="a").write_csv(tmp_path / "new.csv")
    with pytest.raises(InputError, match="none of the bundle's sensors"):
        score(tmp_path / "bundle", tmp_path / "new.csv")


def test_the_history_is_never_written_over(frame, tmp_path):
    with pytest.raises(InputError, match="the history itself"):
        score(tmp_path / "bundle", tmp_path / "past.csv", scores=tmp_path / "past.csv")


@pytest.mark.parametrize("history", [".", "*.csv"])
def test_scores_are_not_written_among_the_historys_files(frame, tmp_path, history):
    with pytest.raises(InputError, match="part of the history"):
        score(tmp_path / "bundle", tmp_path / history, scores=tmp_path / "scores.csv")


def test_faster_readings_are_scored_at_the_bundles_period_with_a_warning(frame, tmp_path, capsys):
    frame.with_columns(time=1_768_000_000 + 6 * np.arange(1200)).write_csv(tmp_path / "fast.csv")
    score(tmp_path / "bundle", tmp_path / "fast.csv")
    printed = capsys.readouterr()
    assert "Ticks: 121." in printed.out
    assert "several readings a tick" in printed.err
