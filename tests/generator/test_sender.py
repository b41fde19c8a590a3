import json

import numpy as np
import pytest

from plantwatch.broker.client import Kafka
from plantwatch.errors import PlantwatchError
from plantwatch.generator.sender import open_topic, send_readings
from plantwatch.ingest.readings import make_readings

TIME = 1_772_438_400_000


def test_each_reading_is_one_exact_message_keyed_by_its_sensor(brokers, topic):
    kafka = Kafka(brokers)
    names = ['Zulauf "ü"\n1', "FIT101"]
    values = [0.1 + 0.2, np.nan, 5e-324, -1.7976931348623157e308]
    open_topic(kafka, topic)
    readings = make_readings([0, 1, 0, 1], [TIME, TIME, TIME + 1, TIME + 1], values)
    assert send_readings(kafka, topic, [readings[:1], readings[:0], readings[1:]], names, {"FIT101": "intake"}) == 4

    records = [record for batch in kafka.read(topic, until_end=True) for record in batch]
    messages = [json.loads(record.value) for record in records]
    assert [record.key.decode() for record in records] == [message["name"] for message in messages] == names * 2
    assert [message["value"] for message in messages] == [values[0], None, *values[2:]]
    assert messages[1] == {"timestamp": TIME, "name": "FIT101", "value": None, "location": "intake"}
    assert all(record.timestamp > TIME + 1 for record in records)


def test_more_readings_than_the_producer_can_queue_all_arrive(brokers, topic):
    kafka, count = Kafka(brokers), 250_000
    kafka.create_topic(topic, partitions=3)
    readings = make_readings(np.arange(count) % 100, TIME + np.arange(count), np.ones(count))
    send_readings(kafka, topic, [readings], [f"s{number}" for number in range(100)], {})
    ends = kafka.end_offsets(topic).values()
    assert sum(ends) == count
    assert min(ends) > 0


def test_a_message_that_the_broker_refuses_is_an_error(brokers, topic):
    kafka = Kafka(brokers)
    kafka.create_topic(topic, **{"max.message.bytes": "70"})
    with pytest.raises(PlantwatchError, match=r"did not take all readings.*too large"):
        send_readings(kafka, topic, [make_readings([0], [TIME], [1.0])], ["FIT101"], {})
