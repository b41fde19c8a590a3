import json

import pytest
from typer.testing import CliRunner

from plantwatch.broker.client import Kafka
from plantwatch.cli.main import app
from plantwatch.errors import InputError

TIME = 1_772_438_400_000


def run(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False)


def sent(brokers, topic):
    batches = Kafka(brokers).read(topic, until_end=True)
    return [tuple(json.loads(record.value).values()) for batch in batches for record in batch]


@pytest.fixture
def history(tmp_path):
    path = tmp_path / "history.csv"
    path.write_text("time,a,b,label\n2026-03-02T08:00:01Z,0.30000000000000004,,1\n2026-03-02T08:00:00Z,1,2,0\n")
    return path


@pytest.mark.parametrize("pace", [(), ("--speed", 100)])
def test_readings_are_sent_in_order_of_time_without_blanks_or_labels(history, brokers, topic, pace):
    result = run(history, "--brokers", brokers, "--topic", topic, *pace)
    assert sent(brokers, topic) == [(TIME, "a", 1), (TIME, "b", 2), (TIME + 1000, "a", 0.1 + 0.2)]
    assert f"Sent 3 readings to {topic}" in result.stdout


def test_a_long_history_keeps_its_locations_and_missing_values(history, brokers, topic):
    history.write_text(f"timestamp,name,value,location\n{TIME},a,1.5,intake\n{TIME + 1},a,,intake\n")
    run(history, "--brokers", brokers, "--topic", topic)
    assert sent(brokers, topic) == [(TIME, "a", 1.5, "intake"), (TIME + 1, "a", None, "intake")]


def test_a_second_part_needs_append(history, brokers, topic):
    command = history, "--brokers", brokers, "--topic", topic
    run(*command, "--until", TIME + 1000)
    with pytest.raises(InputError, match="--append"):
        run(*command, "--from", TIME + 1000)
    run(*command, "--from", TIME + 1000, "--append")
    assert [time for time, *_ in sent(brokers, topic)] == [TIME, TIME, TIME + 1000]
