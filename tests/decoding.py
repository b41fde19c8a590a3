"""Helpers for tests of Kafka messages."""

import csv
import json
import math
from pathlib import Path

import numpy as np

from plantwatch.ingest.messages import MessageDecoder, MessageSettings
from plantwatch.ingest.times import parse_time

SAMPLES = Path(__file__).parent / "fixtures" / "messages"
FORMATS = sorted(path.stem for path in SAMPLES.glob("*.jsonl"))
SENSORS = ["FIT101", "LIT101", "P101"]
T0, ISO = 1772438400000, "2026-03-02T08:00:00Z"
ARRIVAL = T0 + 250


def sample(format):
    return (SAMPLES / f"{format}.jsonl").read_bytes().splitlines()


def expected():
    with (SAMPLES / "expected.csv").open() as file:
        return [(row["sensor"], parse_time(row["time"]), float(row["value"])) for row in csv.DictReader(file)]


def encode(message):
    return message if message is None or isinstance(message, bytes) else json.dumps(message).encode()


def decoder(format="native", sensors=SENSORS, **settings):
    return MessageDecoder(MessageSettings(format, **settings), {name: slot for slot, name in enumerate(sensors)})


def decode(*messages, keys=None, using=None, **settings):
    payloads = list(map(encode, messages))
    return (using or decoder(**settings)).decode(payloads, np.full(len(payloads), ARRIVAL), keys)


def rows(decoded, sensors=SENSORS):
    """With None for a missing value."""
    readings = decoded.readings[["sensor", "time", "value"]].tolist()
    return [(sensors[sensor], time, None if math.isnan(value) else value) for sensor, time, value in readings]


def read(*messages, **settings):
    """The rows of messages that must all be accepted."""
    decoded = decode(*messages, **settings)
    assert decoded.rejected == {}
    return rows(decoded, settings.get("sensors", SENSORS))


def native(**fields):
    return {"timestamp": T0, "name": "FIT101", "value": 2.43} | fields


def kepware(*entries):
    return {"timestamp": ARRIVAL, "values": [{"id": "FIT101", "v": 1, "q": True, "t": T0} | own for own in entries]}


def pubsub(header=None, **fields):
    data_set = {"Timestamp": "2026-03-02T08:00:00.1Z", "Payload": fields} | (header or {})
    return {"MessageType": "ua-data", "Messages": [data_set]}


def sparkplug(*metrics):
    return {"timestamp": T0, "metrics": list(metrics), "seq": 1}
