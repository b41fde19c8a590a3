import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantwatch.ingest.messages import decode_messages

SLOTS = {"FIT101": 0, "P101": 7}
T0 = 1772438400000


def message(**fields):
    return json.dumps({"timestamp": T0, "name": "FIT101", "value": 2.43} | fields).encode()


def decoded(*payloads):
    readings = decode_messages(payloads, SLOTS).readings
    return [
        (sensor, time, None if math.isnan(value) else value)
        for sensor, time, value in readings[["sensor", "time", "value"]].tolist()
    ]


@pytest.mark.parametrize("stamp", [T0, T0 / 1000, T0 * 10**6, str(T0), "2026-03-02T09:00:00+01:00"])
def test_a_timestamp_is_an_epoch_number_or_iso(stamp):
    assert decoded(message(timestamp=stamp, location="intake"), message()) == [(0, T0, 2.43)] * 2


@pytest.mark.parametrize(
    ("value", "read"), [(0, 0), (True, 1), (False, 0), ("1.5", 1.5), (None, None), ("NaN", None), ("Infinity", None)]
)
def test_values(value, read):
    assert decoded(message(name="P101", value=value)) == [(7, T0, read)]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (None, "tombstone"),
        (b"", "empty"),
        (b'{"timestamp": 17', "truncated"),
        (b"\xff\xfe", "malformed"),
        (b"[1]", "Expected `object`"),
        (b'{"x":' + b"[" * 100_000, "recursion"),
        (b'{"timestamp": 1772438400000, "name": "FIT101"}', "`value`"),
        (message() + b"\n" + message(), "trailing"),
        (message(value="open"), "'open' is not a number"),
        (message(value=[1]), "$.value"),
        (message(timestamp="yesterday"), "'yesterday' is not a time"),
        (message(timestamp=12), "12 is not an epoch time"),
    ],
    ids=lambda parameter: repr(parameter)[:30],
)
def test_a_bad_message_is_rejected_with_its_cause(payload, cause):
    result = decode_messages([message(), payload, message()], SLOTS)
    assert result.positions.tolist() == [0, 2]
    assert list(result.rejected) == [1]
    assert cause in result.rejected[1]


def test_a_sensor_outside_the_bundle_is_no_error_whatever_its_value():
    result = decode_messages([message(name="note", value="shift change")], SLOTS)
    assert (len(result.readings), result.rejected) == (0, {})


anything = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=25)
payloads = st.one_of(
    st.none(),
    st.binary(max_size=30),
    st.builds(message, value=anything),
    st.builds(message, timestamp=anything),
    st.builds(message, value=anything, timestamp=anything),
    st.builds(lambda cut: message()[:cut], st.integers(0, 70)),
)


@given(st.lists(payloads, max_size=12))
def test_each_message_is_accounted_for_and_changes_no_neighbour(batch):
    result = decode_messages(batch, SLOTS)
    assert sorted([*result.positions.tolist(), *result.rejected]) == list(range(len(batch)))
    assert decoded(*batch) == [reading for payload in batch for reading in decoded(payload)]
