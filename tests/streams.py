"""A job on real Kafka and real Flink, as the tests drive it."""

import json
import time

import numpy as np
import pytest
from confluent_kafka import Producer

from plantwatch.broker.client import Kafka
from plantwatch.flink_jobs.board import StatusBoard
from plantwatch.ingest.times import parse_time
from support import messages_on, plantwatch, wait_until

TICKS, PARTITIONS = 700, 2
PERIOD = 60_000


class Job:
    def __init__(self, stretch, brokers, topic, state):
        self.stretch, self.brokers, self.state = stretch, brokers, state
        self.topic, self.alarm_topic = topic, f"{topic}-alarms"
        self.starts = 0
        Kafka(brokers).create_topic(topic, 4, **{"retention.ms": "-1"})  # some messages are dated long ago
        self.outputs = ["--brokers", brokers, "--alarm-topic", self.alarm_topic]
        self.command = ["run", stretch.bundle, *self.outputs, "--topic", topic, "--state", state]
        self.producer = Producer({"bootstrap.servers": brokers, "log_level": 0})

    def ticks(self, first, stop=TICKS):
        """The stretch's readings of these ticks."""
        start = self.stretch.readings[0]["timestamp"]
        return [each for each in self.stretch.readings if first <= (each["timestamp"] - start) // PERIOD < stop]

    def tick_of(self, alarm):
        return (parse_time(alarm["time"]) - self.stretch.readings[0]["timestamp"]) // PERIOD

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
        assert producer.flush(120) == 0

    def trickle(self, messages, keyed=True):
        for first in range(0, len(messages), 700):
            self.send(messages[first : first + 700], keyed)
            time.sleep(0.1)

    def alarms(self):
        return messages_on(self.brokers, self.alarm_topic)

    def distinct_alarms(self):
        return list({(alarm["id"], alarm["time"], alarm["state"]): alarm for alarm in self.alarms()}.values())

    def dead_letters(self):
        return messages_on(self.brokers, f"{self.alarm_topic}.dead-letters")

    def journal(self):
        return messages_on(self.brokers, f"{self.alarm_topic}.journal")

    def board(self):
        kafka, topic = Kafka(self.brokers), f"{self.alarm_topic}.status"
        return StatusBoard(kafka, topic).look_back() if kafka.holds_messages(topic) else None

    def count(self, name):
        return getattr(board.counts, name) if (board := self.board()) else 0

    def wait_for_start(self):
        """Until the run that the journal has last is running."""

        def is_running():
            starts = [entry["run"] for entry in self.journal() if entry["event"] == "started"]
            board = self.board()
            return len(starts) > self.starts and board and board.is_whole and board.shards[0].run == starts[-1]

        wait_until(is_running)
        self.starts = sum(entry["event"] == "started" for entry in self.journal())

    def wait_for_ticks(self, ticks):
        wait_until(lambda: self.count("ticks") >= ticks * PARTITIONS)

    def wait_for_checkpoint(self, more=1):
        def latest():
            found = self.state.glob("**/chk-*/_metadata")
            return max((int(path.parent.name.removeprefix("chk-")) for path in found), default=0)

        before = wait_until(latest)
        wait_until(lambda: latest() > before + more)

    def status(self, status=0, *more):
        return json.loads(plantwatch("status", *self.outputs, "--json", *more, status=status).stdout)


def assert_same_alarms(published, expected):
    published, expected = list(published), list(expected)

    def steps(alarms):
        ordered = sorted(alarms, key=lambda alarm: (alarm["id"], alarm["time"]))
        return [(a["id"], a["state"], a["time"], [first["name"] for first in a["sensors"][:1]]) for a in ordered], [
            a["score"] for a in ordered
        ]

    assert steps(published)[0] == steps(expected)[0]
    assert steps(published)[1] == pytest.approx(steps(expected)[1], rel=1e-3, abs=2e-3)
