import pytest
from confluent_kafka import Producer

from decoding import ARRIVAL, FORMATS, SENSORS, T0, encode, expected, kepware, native, rows, sample
from plantwatch.broker.client import Kafka
from plantwatch.broker.feed import Feed
from plantwatch.flink_jobs import sample as sampling
from plantwatch.flink_jobs.sample import sample_feed
from plantwatch.ingest.messages import MessageSettings


@pytest.fixture
def kafka(brokers):
    return Kafka(brokers)


@pytest.fixture
def send(kafka, topic):
    def send(messages, to=topic, key=None):
        kafka.create_topic(to, partitions=2, **{"retention.ms": "-1"})
        producer = Producer({"bootstrap.servers": kafka.brokers})
        for index, message in enumerate(messages):
            producer.produce(to, encode(message), key, partition=index % 2, timestamp=ARRIVAL + index)
        assert producer.flush(30) == 0

    return send


@pytest.mark.parametrize("format", FORMATS)
def test_each_sample_gives_the_expected_readings_through_a_topic(kafka, topic, send, format):
    send(sample(format))
    found = sample_feed(Feed(kafka, topic), MessageSettings(format), SENSORS)
    assert sorted(row for row in rows(found, found.sensors) if row[2] is not None) == sorted(expected())
    assert (found.messages, found.rejections, found.conflicts, len(found.notes)) == (len(sample(format)), {}, [], 1)


@pytest.mark.parametrize(
    ("sent", "chosen"),
    [("kepware", "native"), ("telegraf-opcua", "telegraf"), ("sparkplug", "telegraf"), ("plc4x", "kepware")],
)
def test_the_format_that_fits_is_named(kafka, topic, send, sent, chosen):
    send(sample(sent))
    found = sample_feed(Feed(kafka, topic), MessageSettings(chosen))
    assert found.better_format == sent
    assert f"--format {sent}" in found.notes[-1]


def test_rejections_are_counted_by_kind(kafka, topic, send):
    send([native(value="a"), None, native(name="P101", value="b"), native()])
    found = sample_feed(Feed(kafka, topic), MessageSettings())
    assert (list(found.rejections.values()), found.better_format) == ([2, 1], None)
    assert found.readings["arrival"].tolist() == [ARRIVAL + 3]


def test_only_the_newest_messages_are_read(kafka, topic, send, monkeypatch):
    send([native(value=index) for index in range(100, 200)])
    found = sample_feed(Feed(kafka, topic), MessageSettings(), messages=30)
    assert found.readings["value"].tolist() == list(range(170, 200))
    monkeypatch.setattr(sampling, "_BYTES", 24 * len(encode(native(value=100))))
    assert sample_feed(Feed(kafka, topic), MessageSettings()).readings["value"].tolist() == list(range(176, 200))


def test_an_empty_topic_gives_an_empty_sample(kafka, topic, send):
    send([])
    found = sample_feed(Feed(kafka, topic), MessageSettings(), SENSORS)
    assert (found.sensors, len(found.readings), found.messages) == ([], 0, 0)


def test_two_lines_on_two_topics_are_a_conflict_until_one_is_chosen(kafka, topic, send):
    topics = [topic, f"{topic}-2"]
    for line, name in enumerate(topics, 1):
        send([kepware({"id": f"Line{line}.FIT101", "v": line})], to=name)
    assert (
        "Both 'Line1.FIT101' and 'Line2.FIT101'"
        in sample_feed(Feed(kafka, ",".join(topics)), MessageSettings("kepware"), SENSORS).conflicts[0]
    )
    found = sample_feed(Feed(kafka, ",".join(topics)), MessageSettings("kepware", prefix="Line2."), SENSORS)
    assert (rows(found, found.sensors), found.conflicts) == ([("Line1.FIT101", T0, 1), ("FIT101", T0, 2)], [])


def telegraf(time, value, **tags):
    return {"fields": {"FIT101": value}, "name": "intake", "tags": tags, "timestamp": time}


def test_two_lines_that_differ_only_in_their_tags_are_a_conflict(kafka, topic, send):
    send([telegraf(T0, 1, line="one"), telegraf(T0, 2, line="two")])
    (conflict,) = sample_feed(Feed(kafka, topic), MessageSettings("telegraf"), SENSORS).conflicts
    assert "'intake.one.FIT101' and as 'intake.two.FIT101'" in conflict
    assert not sample_feed(
        Feed(kafka, topic), MessageSettings("telegraf", scope="tags.line", prefix="one."), SENSORS
    ).conflicts
    assert not sample_feed(Feed(kafka, topic), MessageSettings("telegraf"), ["P101"]).conflicts


def test_a_sender_that_is_renamed_is_no_conflict(kafka, topic, send):
    send([telegraf(T0 + second * 1000, second, host="old" if second < 2 else "new") for second in range(4)])
    assert len(sample_feed(Feed(kafka, topic), MessageSettings("telegraf"), SENSORS).notes) == 1
