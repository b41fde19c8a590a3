"""The job on real Kafka and real Flink must publish what `score` writes."""

import json
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import polars as pl
import psutil
import pytest
from confluent_kafka import Producer

from plantwatch.broker.client import Kafka
from plantwatch.ingest.times import parse_time
from support import alive, descendants, listening_addresses, messages_on, plantwatch, started, wait_until

TICKS, PARTITIONS = 700, 2
PERIOD = 60_000
BAD_MESSAGES = {
    None: "tombstone",
    b'{"timestamp": 17724': "not a reading in JSON",
    b'{"timestamp": "2099-01-01T00:00:00Z", "name": "FIT101", "value": 1}': "far ahead",
}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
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
    return SimpleNamespace(bundle=folder / "bundle", history=later, readings=frame.to_dicts(), alarms=alarms)


@pytest.fixture
def job(plant, brokers, topic, tmp_path):
    return Job(plant, brokers, topic, tmp_path / "state")


class Job:
    def __init__(self, plant, brokers, topic, state):
        self.brokers, self.topic, self.alarm_topic, self.state = brokers, topic, f"{topic}-alarms", state
        Kafka(brokers).create_topic(topic, 4)
        self.command = ["run", plant.bundle, "--brokers", brokers, "--topic", topic]
        self.command += ["--alarm-topic", self.alarm_topic, "--state", state]
        self.producer = Producer({"bootstrap.servers": brokers})

    def send(self, messages, keyed=True, first_arrival=None, producer=None):
        """Over three of the four Kafka partitions, unevenly. `first_arrival` dates them 4 ms apart."""
        producer, random = producer or self.producer, np.random.default_rng(0)
        for index, message in enumerate(messages):
            is_reading = isinstance(message, dict)
            key = message["name"] if keyed and is_reading else None
            partition = [0, 0, 0, 1, 3][(sum(key.encode()) if key else random.integers(5)) % 5]
            value = json.dumps(message) if is_reading else message
            timestamp = first_arrival + 4 * index if first_arrival else 0
            producer.produce(self.topic, value, key, partition, timestamp=timestamp)
        assert producer.flush(60) == 0

    def alarms(self):
        return messages_on(self.brokers, self.alarm_topic)

    def count(self, name):
        shards = {status["shard"]: status for status in messages_on(self.brokers, f"{self.alarm_topic}.status")}
        return sum(status["counts"][name] for status in shards.values())


def assert_same_alarms(published, expected):
    published = list(published)

    def steps(alarms):
        ordered = sorted(alarms, key=lambda alarm: (alarm["id"], alarm["time"]))
        return [(a["id"], a["state"], a["time"], a["sensors"][0]["name"]) for a in ordered], [
            a["score"] for a in ordered
        ]

    assert steps(published)[0] == steps(expected)[0]
    assert steps(published)[1] == pytest.approx(steps(expected)[1], rel=1e-3, abs=2e-3)


def disordered(readings):
    """Shuffled across four ticks, with 2% duplicates and the bad messages."""
    random = np.random.default_rng(1)
    places = np.append(np.arange(len(readings)), random.integers(len(readings), size=len(readings) // 50))
    messages = [readings[place] for place in places[np.argsort(places + random.uniform(0, 400, len(places)))]]
    for number, bad in enumerate(BAD_MESSAGES):
        messages.insert(20_000 * number + 7, bad)
    return messages


def assert_dead_letters_point_at_the_bad_messages(job):
    originals = {
        (record.partition, record.offset): record.value
        for batch in Kafka(job.brokers).read(job.topic, until_end=True)
        for record in batch
    }
    letters = messages_on(job.brokers, f"{job.topic}.dead-letters")
    reasons = {originals[letter["partition"], letter["offset"]]: letter["reason"] for letter in letters}
    assert len(letters) == len(BAD_MESSAGES)
    assert all(cause in reasons[message] for message, cause in BAD_MESSAGES.items())


@pytest.mark.parametrize(("parallelism", "keyed"), [(1, True), (2, False)])
def test_a_disordered_backlog_gives_the_backtests_alarms(plant, job, parallelism, keyed):
    job.send(disordered(plant.readings), keyed, first_arrival=int(time.time() - 3600) * 1000)
    plantwatch(*job.command, "--parallelism", parallelism, "--until-end")
    assert_same_alarms(job.alarms(), plant.alarms)
    assert job.count("ticks") == TICKS * PARTITIONS
    assert_dead_letters_point_at_the_bad_messages(job)


@pytest.mark.parametrize(("parallelism", "keyed"), [(1, False), (2, True)])
def test_disordered_live_traffic_gives_the_backtests_alarms_to_its_last_tick(plant, job, parallelism, keyed):
    messages = disordered(plant.readings)
    with started(*job.command, "--parallelism", parallelism) as process:
        wait_until(lambda: (job.state / "job.json").exists())
        job.send([{"timestamp": 1772438400000, "name": "not in the bundle", "value": 1}])
        wait_until(lambda: job.count("unknown"))
        for first in range(0, len(messages), 700):
            job.send(messages[first : first + 700], keyed)
            time.sleep(0.1)
        wait_until(lambda: job.count("ticks") == TICKS * PARTITIONS and job.count("dead_letters") == 3)
        assert_same_alarms(job.alarms(), plant.alarms)
        family = descendants(process)
        assert listening_addresses(family) == {"127.0.0.1"}
    assert process.returncode == 0
    assert alive(family) == []
    assert_dead_letters_point_at_the_bad_messages(job)


def test_restarts_invent_no_alarm_and_lose_none(plant, job, tmp_path):
    """Stopped during an alarm, left idle, killed outright, and resumed at another parallelism."""
    (tmp_path / "run.toml").write_text('[run]\nshards = 2\ncheckpoint_interval = "1s"\nlateness = "2s"\n')
    command = [*job.command, "--config", tmp_path / "run.toml"]
    first_tick = plant.readings[0]["timestamp"]
    stop, kill = parse_time(plant.alarms[0]["time"]), first_tick + 499 * PERIOD

    job.send([reading for reading in plant.readings if reading["timestamp"] <= stop])
    plantwatch(*command, "--until-end")
    before = job.alarms()
    assert_same_alarms(before, [alarm for alarm in plant.alarms if parse_time(alarm["time"]) <= stop])

    def checkpoints():
        return {int(path.parent.name.removeprefix("chk-")) for path in job.state.glob("checkpoints/*/chk-*/_metadata")}

    with started(*command, "--parallelism", 2) as process:
        idle_from = max(wait_until(checkpoints))
        wait_until(lambda: max(checkpoints(), default=0) > idle_from + 5)
        assert job.alarms() == before
        job.send([reading for reading in plant.readings if stop < reading["timestamp"] <= kill])
        wait_until(lambda: job.count("ticks") == 500 * PARTITIONS)
        scored_at = max(wait_until(checkpoints))
        wait_until(lambda: max(checkpoints(), default=0) > scored_at)
        for member in [*descendants(process), psutil.Process(process.pid)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()

    job.send([reading for reading in plant.readings if reading["timestamp"] > kill])
    plantwatch(*command, "--until-end")
    without_repeats = {(alarm["id"], alarm["time"], alarm["state"]): alarm for alarm in job.alarms()}
    assert_same_alarms(without_repeats.values(), plant.alarms)
    assert job.count("ticks") == TICKS * PARTITIONS


def test_a_new_job_warms_up_on_recent_readings_and_publishes_only_what_follows(plant, job):
    now = plant.readings[-1]["timestamp"] - 5 * PERIOD
    job.send([reading for reading in plant.readings if reading["timestamp"] <= now])
    with started(*job.command) as process:
        wait_until(lambda: job.count("ticks"))
        assert job.alarms() == []
        job.send([reading for reading in plant.readings if reading["timestamp"] > now])
        wait_until(lambda: [alarm for alarm in job.alarms() if alarm["sensors"][0]["name"] == "LIT101"])
        assert min(parse_time(alarm["time"]) for alarm in job.alarms()) > now
        family = descendants(process)
        process.kill()
    wait_until(lambda: not alive(family))


def test_aborted_transactions_are_ignored_and_their_markers_do_not_hide_the_end(plant, job):
    producer = Producer({"bootstrap.servers": job.brokers, "transactional.id": job.topic})
    producer.init_transactions()
    absurd = [reading | {"value": -9999} for reading in plant.readings[30_000:31_000]]
    for messages, commit in [(absurd, False), (plant.readings, True), (absurd, False)]:
        producer.begin_transaction()
        job.send(messages, producer=producer)
        producer.commit_transaction() if commit else producer.abort_transaction()
    plantwatch(*job.command, "--until-end")
    assert_same_alarms(job.alarms(), plant.alarms)


def test_replay_run_and_alarms_give_the_backtest_and_the_state_is_guarded(plant, job, tmp_path):
    plantwatch("replay", plant.history, "--brokers", job.brokers, "--topic", job.topic)
    plantwatch(*job.command, "--until-end")
    reading_alarms = ["alarms", "--brokers", job.brokers, "--alarm-topic", job.alarm_topic, "--until-end"]
    assert_same_alarms(map(json.loads, plantwatch(*reading_alarms, "--json").stdout.splitlines()), plant.alarms)
    assert len(plantwatch(*reading_alarms).stdout.splitlines()) == len(plant.alarms)

    plantwatch("train", plant.history, "--model", "linear", "--out", tmp_path / "other")
    assert "state of bundle" in plantwatch("run", tmp_path / "other", *job.command[2:], status=2).stderr
    Kafka(job.brokers).create_topic(f"{job.topic}-2")
    assert "another topic" in plantwatch(*job.command, "--topic", f"{job.topic}-2", status=2).stderr
    description = job.state / "job.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 99}))
    assert "format 99" in plantwatch(*job.command, status=2).stderr


def test_an_empty_topic_is_already_at_its_end(job):
    assert plantwatch(*job.command, "--until-end").stdout.startswith("Readings 0,")


def test_a_missing_topic_is_named(job):
    assert "no topic 'absent'" in plantwatch(*job.command, "--topic", "absent", status=2).stderr
