"""Feeds as plants have them, through real Kafka and real Flink."""

import json
import time
from itertools import groupby

import pytest
from confluent_kafka import Producer

from plantwatch.broker.client import Kafka
from plantwatch.broker.feed import Feed
from plantwatch.errors import InputError
from streams import PARTITIONS, PERIOD, TICKS, assert_same_alarms
from support import plantwatch, started, wait_until

CODECS = ("gzip", "snappy", "lz4", "zstd")


def test_a_gateways_batches_on_compressed_topics_that_a_pattern_picks_give_the_backtest(stretch, job):
    """The last topic is made while the job runs, and the pattern would match the job's own topics too."""
    kafka = Kafka(job.brokers)

    def send(codec, readings):
        kafka.create_topic(f"{job.topic}.{codec}", 2)
        producer = Producer({"bootstrap.servers": job.brokers, "compression.type": codec})
        for _, tick in groupby(readings, lambda reading: reading["timestamp"]):
            values = [{"id": f"Line1.PLC.{r['name']}", "v": r["value"], "q": True, "t": r["timestamp"]} for r in tick]
            producer.produce(f"{job.topic}.{codec}", json.dumps({"values": values}), partition=0)
        producer.produce(f"{job.topic}.{codec}", b"broken", partition=1)
        assert producer.flush(60) == 0

    for number, codec in enumerate(CODECS[:3]):
        send(codec, job.ticks(200 * number, 200 * number + 200))
    with started(*job.command, "--topic", f"{job.topic}*", "--format", "kepware", "--from", "earliest"):
        job.wait_for_ticks(600)
        send(CODECS[3], job.ticks(600))
        wait_until(lambda: job.count("ticks") == TICKS * PARTITIONS and job.count("dead_letters") == 4)
    assert_same_alarms(job.alarms(), stretch.alarms)
    assert {(d["topic"], d["partition"]) for d in job.dead_letters()} == {(f"{job.topic}.{c}", 1) for c in CODECS}
    assert all(Feed(kafka, f"{job.topic}.{codec}").last_messages(5) for codec in CODECS)


def test_names_in_the_keys_of_two_topics_amid_a_flood_of_bad_messages_give_the_backtest(stretch, job, tmp_path):
    (tmp_path / "names.csv").write_text("level,LIT101\n")
    (tmp_path / "run.toml").write_text('[messages]\nformat = "custom"\nname = "$key"\nvalue = "v"\ntime = "t"\n')
    topics = [job.topic, f"{job.topic}-2"]
    Kafka(job.brokers).create_topic(topics[1])
    for index, reading in enumerate(stretch.readings):
        message = json.dumps({"t": reading["timestamp"], "v": reading["value"]})
        job.producer.produce(topics[index % 2], message, reading["name"].replace("LIT101", "level"))
        job.producer.produce(topics[0], b"<html>" if index % 2 else message, "another plant's")
        if index % 10_000 == 0:
            job.producer.flush(60)
    assert job.producer.flush(60) == 0
    options = ["--topic", ",".join(topics), "--config", tmp_path / "run.toml", "--names", tmp_path / "names.csv"]
    plantwatch(*job.command, *options, "--until-end")
    assert_same_alarms(job.alarms(), stretch.alarms)
    assert len(job.dead_letters()) == job.count("dead_letters") == len(stretch.readings) // 2
    assert job.count("unknown") == (len(stretch.readings) + 1) // 2
    assert sum(log.stat().st_size for log in job.state.glob("logs/*")) < 1_000_000


def test_wrong_clocks_make_no_other_reading_late(stretch, job):
    """One gateway's readings come five minutes early, one's Kafka timestamps are fast, and one flushes old hours."""
    now, first = int(time.time()) * 1000, stretch.readings[0]["timestamp"]
    arrival_of = {tick: now - (TICKS - tick) * PERIOD for tick in range(TICKS)}  # in real time, until now
    sent = []
    for reading in stretch.readings:
        arrival = arrival_of[(reading["timestamp"] - first) // PERIOD]
        sent.append((max(arrival - 5 * PERIOD * reading["name"].startswith("PIT"), arrival_of[0]), reading))
    flushed = [each | {"value": 0} for each in job.ticks(40, 400) if each["name"].startswith("TIT")]
    sent += [(arrival_of[450] + 30_000, reading) for reading in flushed]
    stranger = {"timestamp": now, "name": "of the gateway with fast Kafka timestamps", "value": 1}
    for index, (arrival, reading) in enumerate(sorted(sent, key=lambda pair: pair[0])):
        job.producer.produce(job.topic, json.dumps(reading), reading["name"], timestamp=arrival)
        if index % 5 == 0:
            job.producer.produce(job.topic, json.dumps(stranger), str(index), timestamp=arrival + 5 * PERIOD)
    assert job.producer.flush(60) == 0
    plantwatch(*job.command, "--until-end")
    assert_same_alarms(job.alarms(), stretch.alarms)
    assert (job.count("late"), job.count("dead_letters")) == (len(flushed), 0)


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ({"timestamp": 1772438400000, "name": "LIT_101", "value": 1}, "such as 'LIT101' where the topic has 'LIT_101'"),
        (b'{"values": []', "check --format"),
    ],
)
def test_a_topic_that_matches_nothing_is_refused_at_the_start(job, message, complaint):
    job.send([message] * 20)
    assert complaint in plantwatch(*job.command, status=2).stderr


def test_a_topic_that_turns_out_to_match_nothing_ends_the_job(job):
    assert plantwatch(*job.command, "--until-end").stdout.startswith("Readings 0,")
    job.send([{"timestamp": 1772438400000, "name": "LIT_101", "value": 1}])
    assert "where the topic has 'LIT_101'" in plantwatch(*job.command, "--until-end", status=2).stderr


def test_a_pattern_that_matches_no_topic_is_named(brokers):
    with pytest.raises(InputError, match=r"matches 'nowhere\.\*'"):
        Feed(Kafka(brokers), "nowhere.*").end_offsets()
