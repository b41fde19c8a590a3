import re
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from plantwatch import api
from plantwatch.broker.client import Kafka
from plantwatch.cli.generate import generate
from plantwatch.cli.score import score
from plantwatch.cli.train import train

SETTINGS = {"model": "linear", "false_alarms_per_day": 0.01}


@pytest.fixture(scope="module")
def frame():
    values = np.random.default_rng(0).normal(size=(1400, 3))
    values[1100:1110, 1] += 15
    values[1390:, 2] += 15
    return pd.DataFrame(values, pd.date_range("2026-01-01", periods=1400, freq="min"), list("abc"))


@pytest.fixture(scope="module")
def bundle(frame):
    return api.train(frame[:1000], **SETTINGS)


@pytest.fixture(scope="module")
def result(bundle, frame):
    return api.score(bundle, frame[1000:])


def test_frames_give_what_the_commands_give(frame, bundle, result, tmp_path):
    frame.rename_axis("time").to_parquet(history := tmp_path / "history.parquet")
    train(history, tmp_path / "bundle", until="2026-01-01T16:40", **SETTINGS)
    assert api.Bundle.load(tmp_path / "bundle").id == bundle.id
    score(tmp_path / "bundle", history, tmp_path / "scores.csv", tmp_path / "alarms.jsonl", start="2026-01-01T16:40")
    written = pl.read_csv(tmp_path / "scores.csv", schema_overrides={"time": pl.Datetime("ms", "UTC")})
    assert_frame_equal(result.scores, written.cast({"alarm": pl.Boolean}))
    assert list(map(msgspec.json.encode, result.messages)) == (tmp_path / "alarms.jsonl").read_bytes().splitlines()


def test_an_alarm_is_one_row_and_an_open_one_has_no_end(frame, result):
    closed, still_open = result.alarms.rows(named=True)
    assert (closed["sensor"], closed["started"]) == ("b", frame.index[1100].tz_localize("UTC"))
    assert closed["ended"] > closed["started"]
    assert closed["peak"] == result.scores.filter(pl.col("time") < closed["ended"])["score"].max()
    assert (still_open["sensor"], still_open["ended"]) == ("c", None)
    assert list(result.alarms.to_pandas()["sensor"]) == ["b", "c"]


@pytest.mark.parametrize(
    "reshape",
    [
        lambda frame: frame.reset_index(names="time"),
        lambda frame: frame.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        lambda frame: frame.rename_axis(index="time", columns="name").stack().to_frame("value"),
        lambda frame: frame.astype("Float64"),
        lambda frame: frame.assign(a=[repr(float(frame["a"].iloc[0])), *frame["a"][1:]]),
        lambda frame: pl.from_pandas(frame.reset_index(names="time")),
        lambda frame: pl.from_pandas(frame.reset_index(names="time")).lazy(),
    ],
    ids=["time column", "zone", "long", "nullable", "text among numbers", "polars", "lazy"],
)
def test_the_shape_of_a_frame_changes_no_score(frame, bundle, result, reshape):
    assert_frame_equal(api.score(bundle, reshape(frame[1000:])).scores, result.scores)


def test_labels_give_figures_and_a_quiet_history_an_empty_frame(frame, bundle, result):
    assert result.figures is None
    figures = api.score(bundle, frame[1000:].assign(label=frame["b"] > 10)).figures
    assert (figures.caught, figures.events, figures.false_alarms) == (1, 1, 1)
    assert_frame_equal(api.score(bundle, frame[1000:1090]).alarms, result.alarms.clear())


@pytest.mark.parametrize(
    ("spoil", "settings", "cause"),
    [
        (lambda frame: frame.to_numpy(), {}, "pandas or polars"),
        (lambda frame: frame.reset_index(drop=True), {}, "time"),
        (lambda frame: frame.set_axis(list("aab"), axis=1), {}, "two columns named 'a'"),
        (lambda frame: frame[:0], {}, "data frame"),
        (lambda frame: frame, {"stpes": 1}, "stpes"),
        (lambda frame: frame, {"model": "lstm"}, "lstm"),
    ],
)
def test_wrong_input_is_an_input_error(frame, spoil, settings, cause):
    with pytest.raises(api.InputError, match=cause):
        api.train(spoil(frame), **settings)


def test_a_topics_alarms_are_the_same_frame_even_if_delivered_twice(result, brokers, topic):
    kafka = Kafka(brokers)
    kafka.create_topic(topic)
    kafka.publish(topic, [(alarm.id, msgspec.json.encode(alarm)) for alarm in 2 * result.messages])
    assert_frame_equal(api.read_alarms(brokers, topic), result.alarms)


def test_the_manuals_example_runs_without_java(tmp_path):
    example = re.search("```python\n(.*?)```", Path(__file__).parents[2].joinpath("docs/python.md").read_text(), re.S)[
        1
    ]
    generate(sensors=12, ticks=3000, out=tmp_path / "history.parquet")
    generate(sensors=12, ticks=1000, start="2026-02-01", faults=3, out=tmp_path / "last-month.parquet")
    script = example + "import sys; assert 'pyflink' not in sys.modules"
    printed = subprocess.check_output([sys.executable, "-P", "-c", script], cwd=tmp_path, env={"PATH": ""}, text=True)
    assert "process" in printed
    assert "<article" in (tmp_path / "report.html").read_text("utf-8")
