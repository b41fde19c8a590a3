"""Things break under traffic, and the published alarms are still the backtest's."""

import json
import time
from contextlib import suppress

import polars as pl
import psutil
from kafka import TopicPartition

from plantwatch.broker.client import Kafka
from plantwatch.broker.local import free_port, local_broker
from streams import PARTITIONS, TICKS, Job, assert_same_alarms
from support import descendants, messages_on, plantwatch, started, wait_until


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_exactly_once_survives_killed_workers_and_a_killed_job(stretch, job, tmp_path):
    (tmp_path / "run.toml").write_text('[run]\ncheckpoint_interval = "2s"\n')
    command = [*job.command, "--config", tmp_path / "run.toml", "--delivery", "exactly-once"]
    with started(*command) as process:
        job.wait_for_start()
        job.trickle(job.ticks(0, 250))
        workers = [each for each in descendants(process) if "beam_boot" in " ".join(each.cmdline())]
        assert workers
        kill(workers)
        job.trickle(job.ticks(250, 350))
        job.wait_for_ticks(350)
        job.trickle(job.ticks(350, 550))
        kill([*descendants(process), psutil.Process(process.pid)])
    job.send(job.ticks(550))
    plantwatch(*command, "--until-end")
    assert_same_alarms(job.alarms(), stretch.alarms)
    assert job.count("ticks") == TICKS * PARTITIONS


def test_the_job_waits_for_a_broker_that_is_down_for_a_minute(stretch, topic, tmp_path):
    broker = local_broker(tmp_path / "kafka", port := free_port())
    job = Job(stretch, broker.__enter__(), topic, tmp_path / "state")
    with started(*job.command) as process:
        try:
            job.wait_for_start()
            job.trickle(job.ticks(0, 300))
        finally:
            broker.__exit__(None, None, None)
        time.sleep(60)
        with local_broker(tmp_path / "kafka", port):
            job.trickle(job.ticks(300))
            job.wait_for_ticks(TICKS)
            assert process.poll() is None
            assert_same_alarms(job.distinct_alarms(), stretch.alarms)
            process.terminate()
            process.wait(120)


def test_what_retention_deleted_is_reported_and_new_kafka_partitions_are_read(job):
    kafka = Kafka(job.brokers)
    job.send(job.ticks(0, 200))
    plantwatch(*job.command, "--until-end")
    read = kafka.end_offsets(job.topic)
    job.send(job.ticks(200, 300))
    deleted = {number: end for number, end in kafka.end_offsets(job.topic).items() if end > read[number]}
    job.send([each for each in job.ticks(300, 450) if sum(each["name"].encode()) % 5 < 3])  # all to Kafka partition 0
    with kafka.admin() as admin:
        admin.delete_records({TopicPartition(job.topic, number): end for number, end in deleted.items()})

    with started(*job.command):
        wait_until(lambda: job.count("lost") == len(job.ticks(200, 300)))
        before = job.count("readings")
        with kafka.admin() as admin:
            admin.create_partitions({job.topic: 5})
        wait_until(lambda: len(kafka.end_offsets(job.topic)) == 5)
        job.producer.list_topics(job.topic)
        job.producer.produce(job.topic, b'{"timestamp": 1772438400, "name": "elsewhere", "value": 1}', partition=4)
        assert job.producer.flush(60) == 0
        wait_until(lambda: job.count("unknown") == 1 and job.count("readings") >= before)
    assert {letter["partition"]: letter["reason"] for letter in job.dead_letters()} == {
        number: f"The topic's retention deleted offsets {read[number]} to {end - 1} before they were read."
        for number, end in deleted.items()
    }
    assert [entry["event"] for entry in job.journal()].count("unscored") >= 1


def test_a_kafka_partition_read_far_ahead_waits_outside_the_workers_memory(job, tmp_path):
    """The levels' messages are padded, so that their Kafka partition is fetched far more slowly than the other."""
    history, ticks = tmp_path / "long.parquet", 24_000
    same_plant = ["generate", "--sensors", 100, "--seed", 5, "--start", "2026-02-01", "--faults", 20, "--long"]
    plantwatch(*same_plant, "--ticks", ticks, "--out", history)
    plantwatch("score", job.stretch.bundle, history, "--alarms", tmp_path / "alarms.jsonl")
    readings = pl.read_parquet(history).select(pl.col("timestamp").dt.epoch("ms"), "name", "value")
    slow, padding = readings["name"].str.starts_with("LIT"), " " * 3000
    for line, is_slow, stamp in zip(readings.write_ndjson().splitlines(), slow, readings["timestamp"], strict=True):
        while len(job.producer) > 50_000:
            job.producer.poll(0.01)
        job.producer.produce(job.topic, line + padding * is_slow, partition=int(is_slow), timestamp=stamp)
    assert job.producer.flush(120) == 0

    plantwatch(*job.command, "--until-end")
    assert_same_alarms(job.alarms(), map(json.loads, (tmp_path / "alarms.jsonl").read_text().splitlines()))
    assert job.count("ticks") == ticks * PARTITIONS
    statuses = messages_on(job.brokers, f"{job.alarm_topic}.status")
    ahead = max(status["counts"]["readings"] - 50 * status["counts"]["ticks"] for status in statuses)
    assert max(status["waiting"] for status in statuses) < ahead / 2
