"""The job on real Kafka and real Flink must publish what `score` writes."""

import json
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
from confluent_kafka import Producer

from plantwatch.broker.client import Kafka
from plantwatch.ingest.times import parse_time
from streams import PARTITIONS, PERIOD, TICKS, assert_same_alarms
from support import alive, descendants, listening_addresses, plantwatch, started, wait_until

BAD_MESSAGES = {
    None: "tombstone",
    b'{"timestamp": 17724': "JSON",
    b'{"timestamp": "2099-01-01T00:00:00Z", "name": "FIT101", "value": 1}': "far ahead",
}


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
    letters = job.dead_letters()
    reasons = {originals[letter["partition"], letter["offset"]]: letter["reason"] for letter in letters}
    assert len(letters) == len(BAD_MESSAGES)
    assert all(cause in reasons[message] for message, cause in BAD_MESSAGES.items())


@pytest.mark.parametrize(("parallelism", "keyed"), [(1, True), (2, False)])
def test_a_disordered_backlog_gives_the_backtests_alarms(stretch, job, parallelism, keyed):
    job.send(disordered(stretch.readings), keyed, first_arrival=int(time.time() - 3600) * 1000)
    plantwatch(*job.command, "--parallelism", parallelism, "--until-end")
    assert_same_alarms(job.alarms(), stretch.alarms)
    assert job.count("ticks") == TICKS * PARTITIONS
    assert_dead_letters_point_at_the_bad_messages(job)


@pytest.mark.parametrize(("parallelism", "keyed"), [(1, False), (2, True)])
def test_disordered_live_traffic_gives_the_backtests_alarms_to_its_last_tick(stretch, job, parallelism, keyed):
    messages = disordered(stretch.readings)
    with started(*job.command, "--parallelism", parallelism) as process:
        job.wait_for_start()
        job.trickle(messages, keyed)
        wait_until(lambda: job.count("ticks") == TICKS * PARTITIONS and job.count("dead_letters") == 3)
        assert_same_alarms(job.alarms(), stretch.alarms)
        family = descendants(process)
        assert listening_addresses(family) == {"127.0.0.1"}
    assert process.returncode == 0
    assert alive(family) == []
    assert_dead_letters_point_at_the_bad_messages(job)


def test_restarts_invent_no_alarm_and_lose_none(stretch, job, tmp_path):
    """Stopped during an alarm, left idle, killed outright, and resumed at another parallelism."""
    (tmp_path / "run.toml").write_text('[run]\nshards = 2\ncheckpoint_interval = "1s"\nlateness = "2s"\n')
    command = [*job.command, "--config", tmp_path / "run.toml"]
    first_tick = stretch.readings[0]["timestamp"]
    stop, kill = parse_time(stretch.alarms[0]["time"]), first_tick + 499 * PERIOD

    job.send([reading for reading in stretch.readings if reading["timestamp"] <= stop])
    plantwatch(*command, "--until-end")
    before = job.alarms()
    assert_same_alarms(before, [alarm for alarm in stretch.alarms if parse_time(alarm["time"]) <= stop])

    with started(*command, "--parallelism", 2) as process:
        job.wait_for_checkpoint(5)
        assert job.alarms() == before
        job.send([reading for reading in stretch.readings if stop < reading["timestamp"] <= kill])
        job.wait_for_ticks(500)
        job.wait_for_checkpoint()
        for member in [*descendants(process), psutil.Process(process.pid)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()

    job.send([reading for reading in stretch.readings if reading["timestamp"] > kill])
    plantwatch(*command, "--until-end")
    assert_same_alarms(job.distinct_alarms(), stretch.alarms)
    assert job.count("ticks") == TICKS * PARTITIONS


def test_a_new_job_warms_up_on_recent_readings_and_publishes_only_what_follows(stretch, job):
    now = stretch.readings[-1]["timestamp"] - 5 * PERIOD
    job.send([reading for reading in stretch.readings if reading["timestamp"] <= now])
    with started(*job.command) as process:
        wait_until(lambda: job.count("ticks"))
        assert job.alarms() == []
        job.send([reading for reading in stretch.readings if reading["timestamp"] > now])
        wait_until(lambda: [alarm for alarm in job.alarms() if alarm["sensors"][0]["name"] == "LIT101"])
        assert min(parse_time(alarm["time"]) for alarm in job.alarms()) > now
        family = descendants(process)
        process.kill()
    wait_until(lambda: not alive(family))


def test_aborted_transactions_are_ignored_and_their_markers_do_not_hide_the_end(stretch, job):
    producer = Producer({"bootstrap.servers": job.brokers, "transactional.id": job.topic})
    producer.init_transactions()
    absurd = [reading | {"value": -9999} for reading in stretch.readings[30_000:31_000]]
    for messages, commit in [(absurd, False), (stretch.readings, True), (absurd, False)]:
        producer.begin_transaction()
        job.send(messages, producer=producer)
        producer.commit_transaction() if commit else producer.abort_transaction()
    plantwatch(*job.command, "--until-end")
    assert_same_alarms(job.alarms(), stretch.alarms)


def test_replay_run_and_alarms_give_the_backtest_and_the_state_is_guarded(stretch, job, tmp_path):
    plantwatch("replay", stretch.history, "--brokers", job.brokers, "--topic", job.topic)
    plantwatch(*job.command, "--until-end")
    reading_alarms = ["alarms", "--brokers", job.brokers, "--alarm-topic", job.alarm_topic, "--until-end"]
    assert_same_alarms(map(json.loads, plantwatch(*reading_alarms, "--json").stdout.splitlines()), stretch.alarms)
    assert "LIT101 1e+05 (expected" in plantwatch(*reading_alarms).stdout

    plantwatch("train", stretch.history, "--model", "linear", "--out", tmp_path / "other")
    assert "state of bundle" in plantwatch("run", tmp_path / "other", *job.command[2:], status=2).stderr
    Kafka(job.brokers).create_topic(f"{job.topic}-2")
    assert "another topic" in plantwatch(*job.command, "--topic", f"{job.topic}-2", status=2).stderr
    description = job.state / "job.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 99}))
    assert "format 99" in plantwatch(*job.command, status=2).stderr


def test_a_missing_topic_is_named(job):
    assert "no topic 'absent'" in plantwatch(*job.command, "--topic", "absent", status=2).stderr
