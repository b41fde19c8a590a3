"""What users stored with a release must open, whole, in every later one. The fixtures are never made anew."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from plantwatch.broker.client import Kafka
from plantwatch.detector.bundle import Bundle
from plantwatch.evaluation.backtest import run_backtest
from plantwatch.ingest.history import read_history
from plantwatch.partitioner.partitions import read_partitions
from streams import assert_same_alarms
from support import messages_on, plantwatch

RELEASES = sorted((Path(__file__).parent.parent / "fixtures/stored").glob("[0-9]*"))

pytestmark = pytest.mark.parametrize("stored", RELEASES, ids=lambda folder: folder.name)


@pytest.mark.parametrize("model", ["egad", "mlad"])
def test_a_bundle_and_its_partitions_give_the_scores_that_they_gave(stored, model):
    bundle = Bundle.load(stored / model)
    assert bundle.manifest.partitions == tuple(read_partitions(stored / "partitions.json"))
    scores = run_backtest(bundle, read_history(stored / "history.csv")).scores
    assert scores == pytest.approx(pl.read_csv(stored / f"{model}-scores.csv")["score"].to_numpy(), 1e-3, nan_ok=True)


def test_a_savepoint_resumes_with_its_alarm_open(stored, brokers, tmp_path):
    topic = f"stored-{stored.name}"
    Kafka(brokers).create_topic(topic, 1)
    plantwatch("replay", stored / "history.csv", "--brokers", brokers, "--topic", topic)
    shutil.copytree(stored / "state", tmp_path / "state")
    options = [
        "--brokers",
        brokers,
        "--topic",
        topic,
        "--alarm-topic",
        f"{topic}-alarms",
        "--state",
        tmp_path / "state",
    ]
    assert "Resuming" in plantwatch("run", stored / "egad", *options, "--until-end").stderr
    expected = list(map(json.loads, (stored / "alarms-after.jsonl").read_text().splitlines()))
    assert expected[0]["state"] != "open"
    assert_same_alarms(messages_on(brokers, f"{topic}-alarms"), expected)
