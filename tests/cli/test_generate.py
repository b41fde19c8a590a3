import json
import time

import polars as pl
import pytest
from typer.testing import CliRunner

from plantwatch.broker.client import Kafka
from plantwatch.cli.main import app
from plantwatch.errors import InputError


def run(*arguments):
    return CliRunner().invoke(app, ["generate", *map(str, arguments)], catch_exceptions=False)


def messages(brokers, topic):
    return [json.loads(record.value) for batch in Kafka(brokers).read(topic, until_end=True) for record in batch]


def test_a_history_is_wide_with_its_truth_beside_it(tmp_path):
    out, truth = tmp_path / "new" / "history.parquet", tmp_path / "faults.jsonl"
    result = run(
        "--sensors", 30, "--ticks", 600, "--start", "2026-03-02", "--faults", 3, "--truth", truth, "--out", out
    )
    history = pl.read_parquet(out)
    assert history.shape == (600, 31)
    assert history["time"][0].isoformat() == "2026-03-02T00:00:00+00:00"
    assert "30 sensors from 2026-03-02T00:00:00Z to 2026-03-02T09:59:00Z" in result.stdout
    faults = [json.loads(line) for line in truth.read_text().splitlines()]
    assert [list(fault) for fault in faults] == [["kind", "sensors", "start", "end"]] * 3
    for fault in faults:
        assert set(fault["sensors"]) <= set(history.columns)
        assert "2026-03-02T02:30:00Z" <= fault["start"] < fault["end"] <= "2026-03-02T09:59:00Z"


def test_a_topic_gets_the_same_readings_as_a_file(tmp_path, brokers, topic):
    plant = "--sensors", 12, "--ticks", 300, "--seed", 4, "--faults", 1
    run(*plant, "--long", "--out", tmp_path / "history.parquet")
    run(*plant, "--brokers", brokers, "--topic", topic)
    history = pl.read_parquet(tmp_path / "history.parquet").with_columns(pl.col("timestamp").dt.epoch("ms"))
    assert messages(brokers, topic) == history.to_dicts()


def test_a_topic_in_use_needs_append(tmp_path, brokers, topic):
    command = "--sensors", 3, "--ticks", 2, "--brokers", brokers, "--topic", topic
    run(*command)
    with pytest.raises(InputError, match="--append"):
        run(*command, "--truth", tmp_path / "faults.jsonl")
    assert not (tmp_path / "faults.jsonl").exists()
    assert len(messages(brokers, topic)) == 6
    run(*command, "--append")
    assert len(messages(brokers, topic)) == 12


def test_with_a_rate_the_stretch_starts_now(brokers, topic):
    before = time.time()
    run("--sensors", 3, "--ticks", 2, "--period", "1s", "--rate", 1000, "--brokers", brokers, "--topic", topic)
    assert before - 0.001 <= messages(brokers, topic)[0]["timestamp"] / 1000 <= time.time() + 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "either --out FILE or --brokers"),
        ("--out h.xlsx", "end it in .parquet or .csv"),
        ("--out h.csv --sensors 2", ">= 3.*sensors"),
        ("--out h.csv --rate 5", "for a topic"),
        ("--out h.csv --truth h.csv", "the same file"),
        ("--out h.csv --start yesterday", "not a time"),
        ("--out h.csv --reporting often", "reporting"),
    ],
)
def test_wrong_usage_is_explained_and_writes_nothing(tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=complaint):
        run(*arguments.split())
    assert not list(tmp_path.iterdir())
