import pickle

import msgspec
import pytest

from decoding import ARRIVAL, T0, decode, read
from plantwatch.errors import InputError
from plantwatch.ingest.messages import MessageSettings


def test_paths_lead_through_objects_and_lists():
    message = {
        "head": {"at.utc": T0},
        "data": [{"tag": "FIT101", "pv": {"v": 1, "q": "Good"}}, {"tag": "P101", "pv": {"v": 2, "q": 24}}],
    }
    paths = {"name": "data[].tag", "value": "data[].pv.v", "time": 'head."at.utc"', "quality": "data[].pv.q"}
    assert read(message, format="custom", good=("good", 192), **paths) == [("FIT101", T0, 1), ("P101", T0, None)]


def test_a_star_is_each_field_that_no_other_path_names():
    decoded = decode({"FIT101": 1, "ts": T0, "P101": "off"}, format="custom", name="*", value="*", time="ts")
    assert (decoded.readings["value"].tolist(), decoded.unknown, decoded.rejected) == ([1, 0], 0, {})


def test_one_name_may_have_a_list_of_readings():
    message = {"P101": [{"ts": T0, "v": 1}, {"ts": T0 + 1, "v": 2}], "FIT101": [{"ts": T0, "v": 3}]}
    found = read(message, format="custom", name="*", value="*[].v", time="*[].ts")
    assert found == [("P101", T0, 1), ("P101", T0 + 1, 2), ("FIT101", T0, 3)]


def test_the_name_may_be_the_key_and_the_time_kafka_s():
    settings = {"format": "custom", "name": "$key", "value": "v"}
    assert MessageSettings(**settings).needs_keys
    assert not MessageSettings("sparkplug").needs_keys
    decoded = decode(b"{", {"v": 1}, {"v": 2}, keys=[b"FIT101", b"P101", None], **settings)
    assert decoded.readings[["sensor", "time", "value"]].tolist() == [(2, ARRIVAL, 1)]
    assert "no name at `$key`" in decoded.rejected[2]


def test_a_message_may_be_a_bare_value():
    found = read(b"1.5", b"true", keys=[b"FIT101", b'"P101"'], format="custom", name="$key", value="$")
    assert found == [("FIT101", ARRIVAL, 1.5), ("P101", ARRIVAL, 1)]


def test_numbers_as_names_are_exact():
    sensors = [str(2**60), str(2**60 + 1)]
    found = read({"id": 2**60 + 1, "v": 1}, format="custom", name="id", value="v", sensors=sensors)
    assert found == [(sensors[1], ARRIVAL, 1)]


def test_settings_survive_the_journey_to_a_worker():
    settings = MessageSettings("kepware", time=("values[].t", "$arrival"), good=(True, 192), names={"a": "b"})
    assert msgspec.json.decode(msgspec.json.encode(settings), type=MessageSettings) == settings
    assert pickle.loads(pickle.dumps(settings)) == settings


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"format": "keppware"}, "choose native, telegraf"),
        ({"format": "custom", "name": "tag"}, "needs the paths"),
        ({"value": "a..b"}, "not a path"),
        ({"value": "a[0]"}, "not a path"),
        ({"value": "a.$key"}, "not a path"),
        ({"quality": "q"}, "needs `good`"),
        ({"good": (0,)}, "needs `quality`"),
        ({"name": "tags[].id"}, "must go through"),
        ({"format": "kepware", "time": "values.t"}, "must go through"),
        ({"value": ("v", "all[].v")}, "drop one"),
        ({"rewrite": {"(": ""}}, "cannot replace"),
        ({"rewrite": {"a": r"\2"}}, "cannot replace"),
        ({"states": {"off": float("-inf")}}, "finite"),
    ],
)
def test_wrong_settings_are_refused_with_their_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        MessageSettings(**settings)
