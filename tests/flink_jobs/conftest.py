import json
from types import SimpleNamespace

import polars as pl
import pytest

from plantwatch.ingest.times import parse_time
from streams import PARTITIONS, TICKS, Job
from support import plantwatch


@pytest.fixture(scope="session")
def stretch(tmp_path_factory):
    """An EGAD bundle of two partitions, a later stretch with faults as messages, and that stretch's backtest."""
    folder = tmp_path_factory.mktemp("plant")
    same_plant = ["generate", "--sensors", 100, "--seed", 5]
    plantwatch(*same_plant, "--ticks", 3000, "--out", folder / "past.parquet")
    plantwatch("train", folder / "past.parquet", "--steps", 40, "--out", folder / "bundle")
    later = folder / "later.parquet"
    plantwatch(*same_plant, "--ticks", TICKS, "--start", "2026-02-01", "--faults", 8, "--long", "--out", later)
    frame = pl.read_parquet(later).select(pl.col("timestamp").dt.epoch("ms"), "name", "value")
    # The stretch ends in a spike, on a tick that one sensor never reports: only the idle topic can close it.
    last = pl.col("timestamp") == pl.col("timestamp").max()
    frame = frame.filter(~(last & (pl.col("name") == "TIT101")))
    frame = frame.with_columns(value=pl.when(last & (pl.col("name") == "LIT101")).then(1e5).otherwise("value"))
    frame.write_parquet(later)
    plantwatch("score", folder / "bundle", later, "--alarms", folder / "alarms.jsonl")
    alarms = [json.loads(line) for line in (folder / "alarms.jsonl").read_text().splitlines()]
    assert len({alarm["partition"] for alarm in alarms}) == PARTITIONS
    assert parse_time(alarms[-1]["time"]) == frame["timestamp"].max()
    return SimpleNamespace(
        past=folder / "past.parquet", bundle=folder / "bundle", history=later, readings=frame.to_dicts(), alarms=alarms
    )


@pytest.fixture
def job(stretch, brokers, topic, tmp_path):
    return Job(stretch, brokers, topic, tmp_path / "state")
