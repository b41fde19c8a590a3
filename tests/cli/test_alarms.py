import json

import msgspec
import pytest

from plantwatch.alarms.incidents import incident_ids
from plantwatch.alarms.message import Alarm
from plantwatch.broker.client import Kafka
from plantwatch.cli.alarms import show_incidents
from plantwatch.ingest.times import format_time
from support import plantwatch

T0 = 1_772_438_400_000


def alarm(partition, started, state="open", kind="process", sensor="LIT101", after=0):
    first = format_time(T0 + 1000 * started)
    fields = {"id": f"{partition}/{first}/{kind}", "state": state, "kind": kind, "partition": partition}
    fields |= {"location": "hall", "started": first, "time": format_time(T0 + 1000 * (started + after))}
    suspects = [{"name": sensor, "value": 1, "expected": 2, "share": 1}]
    return msgspec.convert(fields | {"score": 2, "sensors": suspects, "bundle": "7f3a9c21"}, Alarm)


@pytest.fixture
def read(brokers, topic):
    outage = [alarm(f"unit-{n}", 500 + n, kind="silence") for n in range(20)]
    ended = [alarm(f"unit-{n}", 500 + n, "closed", "silence", after=900) for n in range(20)]
    published = [alarm("intake", 0, sensor="[bold]FIT\x1b[2J"), *outage, *ended]
    Kafka(brokers).create_topic(topic, 3)
    Kafka(brokers).publish(topic, [*((each.id, msgspec.json.encode(each)) for each in published), ("x", b"junk")])
    return lambda *more: plantwatch("alarms", "--brokers", brokers, "--alarm-topic", topic, "--until-end", *more).stdout


def test_an_outage_is_one_incident_and_names_stay_text(read):
    entries = [line for line in read().splitlines() if not line.startswith(" ")]
    assert len(entries) == 3
    assert "[bold]FIT?[2J" in entries[0]
    assert all("incident 2026-03-02T08:08:20Z: 20 alarms (silence)" in entry for entry in entries[1:])
    assert len({json.loads(line)["incident"] for line in read("--json").splitlines()}) == 2


def test_filters_and_the_open_list(read):
    def partitions(*more):
        return sorted(json.loads(line)["partition"] for line in read("--json", *more).splitlines())

    assert partitions("--open") == partitions("--kind", "process") == partitions("--sensor", "*FIT*") == ["intake"]
    assert partitions("--partition", "unit-[12]", "--since", "2026-03-02T08:10:00Z") == ["unit-1", "unit-2"]


def test_each_update_is_shown_and_a_repeated_message_only_once(capsys):
    steps = [alarm("intake", 0), *(alarm("intake", 0, "update", after=after) for after in (60, 120, 60))]
    show_incidents(steps, incident_ids(steps))
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == ["open", "update", "update"]


def test_a_steady_trickle_of_alarms_is_not_one_endless_incident():
    alarms = [alarm("unit", seconds) for seconds in [*range(0, 900, 50), 1000]]
    expected = [T0] * 13 + [T0 + 650_000] * 5 + [T0 + 1_000_000]
    assert list(incident_ids(alarms[::-1]).values()) == list(map(format_time, expected))
