import json

import pytest

from decoding import ARRIVAL, FORMATS, ISO, T0, decode, expected, kepware, pubsub, read, rows, sample, sparkplug
from plantwatch.ingest.messages.formats import PRESETS

WITH_QUALITY = {"telegraf-opcua", "kepware", "opcua-pubsub", "opc-publisher", "sparkplug"}


def test_each_preset_has_a_sample():
    assert sorted(PRESETS) == FORMATS


@pytest.mark.parametrize("format", FORMATS)
def test_a_sample_gives_the_expected_readings(format):
    missing = [("FIT101", T0 + 4000, None)] if format in WITH_QUALITY else []
    assert sorted(read(*sample(format), format=format), key=lambda row: (row[1], row[0])) == expected() + missing


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"native"}))
def test_the_wrong_format_is_rejected_and_not_silent(format):
    assert len(decode(*sample(format)).rejected) == len(sample(format))
    assert len(decode(*sample("native"), format=format).rejected) == len(sample("native"))


def test_telegraf_s_plain_and_batch_forms_may_share_a_topic():
    plain, batch = sample("telegraf"), sample("telegraf-batch")
    decoded = decode(batch[0], plain[2], plain[3], format="telegraf")
    assert rows(decoded) == expected()
    assert decoded.positions.tolist() == [0] * 6 + [1] * 3 + [2] * 3


@pytest.mark.parametrize(
    ("quality", "value"),
    [("OK (0x0)", 5), ("Good (0xC0)", 5), ("The value is uncertain. StatusUncertain (0x40000000)", None)],
)
def test_telegraf_s_opc_ua_fields_are_no_sensors(quality, value):
    message = {"fields": {"DataType": "Float", "FIT101": 5, "Quality": quality}, "timestamp": T0}
    decoded = decode(message, format="telegraf-opcua")
    assert (rows(decoded), decoded.unknown) == ([("FIT101", T0, value)], 0)


def test_kepware_s_entries_are_matched_by_id_and_only_a_bad_one_is_lost():
    first = kepware({"id": "FIT101", "v": 1}, {"id": "LIT101", "v": 2}, {"id": "P101", "v": 3})
    second = kepware({"id": "P101", "v": 4}, {"id": "FIT101", "v": "no link", "q": False})
    values = [(name, value) for name, _, value in read(first, second, format="kepware")]
    assert values == [("FIT101", 1), ("LIT101", 2), ("P101", 3), ("P101", 4), ("FIT101", None)]


@pytest.mark.parametrize(
    "entry", [None, 7, [], {}, {"id": "LIT101", "v": [1], "t": T0}, {"id": "P101", "v": 1, "t": 5}]
)
def test_a_broken_entry_costs_its_message_no_other(entry):
    message = kepware({}, {"id": "P101"})
    message["values"].insert(1, entry)
    decoded = decode(message, format="kepware")
    assert (rows(decoded), list(decoded.rejected)) == ([("FIT101", T0, 1), ("P101", T0, 1)], [0])


@pytest.mark.parametrize(("code", "value"), [(0, 5), (0xC0, 5), (0x40900000, None), (0x808D0000, None)])
@pytest.mark.parametrize("key", ["Status", "StatusCode"])
def test_opc_ua_statuses_are_judged_by_their_severity(key, code, value):
    for status in (code, {"Code": code}, f"0x{code:X}", {"Symbol": "Good" if value else "BadOutOfService"}):
        field = {"Value": 5, "SourceTimestamp": ISO, key: status}
        assert read(pubsub(FIT101=field), format="opcua-pubsub") == [("FIT101", T0, value)]
        assert read({"DisplayName": "FIT101", "Value": field}, format="opc-publisher") == [("FIT101", T0, value)]


def test_uncertain_statuses_can_be_let_in():
    fields = {name: {"Value": 5, "Status": code} for name, code in [("FIT101", 0x40900000), ("P101", 0x808D0000)]}
    assert [row[2] for row in read(pubsub(**fields), format="opcua-pubsub", good=(0, 0x40900000))] == [5, None]


def test_a_data_value_without_a_value_is_missing_and_the_other_fields_survive():
    before = pubsub(FIT101={"Value": 5, "SourceTimestamp": ISO})
    after = pubsub(FIT101={"SourceTimestamp": "2026-03-02T08:00:01Z"}, P101={"Value": False, "SourceTimestamp": ISO})
    assert read(before, after, format="opcua-pubsub") == [
        ("FIT101", T0, 5),
        ("FIT101", T0 + 1000, None),
        ("P101", T0, 0),
    ]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (5, 5),
        ({"Type": 11, "Body": 5}, 5),
        ({"Value": {"Type": 11, "Body": 5}}, 5),
        ({"UaType": 11, "Value": 5}, 5),
        ({"Value": "9000000000"}, 9e9),
        ({"Value": "NaN"}, None),
        ({"Type": 19, "Body": 0x808D0000}, None),
        (None, None),
    ],
)
def test_opc_ua_s_field_encodings(field, value):
    assert read(pubsub(FIT101=field), format="opcua-pubsub") == [("FIT101", T0 + 100, value)]


def test_opc_ua_s_envelopes():
    whole = pubsub(FIT101=5)
    data_set = whole["Messages"][0]
    messages = whole, whole | {"Messages": data_set}, [whole], data_set, [data_set]
    assert read(*messages, format="opcua-pubsub") == [("FIT101", T0 + 100, 5)] * 5


def test_a_data_set_s_bad_status_counts_for_its_bare_fields():
    assert read(pubsub({"Status": 0x80000000}, FIT101=5), format="opcua-pubsub") == [("FIT101", T0 + 100, None)]


def test_the_most_exact_time_that_a_field_has_counts():
    server = {"Value": 5, "ServerTimestamp": "2026-03-02T08:00:00.012Z"}
    fields = {
        "FIT101": server | {"SourceTimestamp": ISO},
        "LIT101": server | {"SourceTimestamp": "0001-01-01T00:00:00Z"},
    }
    messages = pubsub(**fields, P101=5), {"Payload": {"P101": 5}}
    assert [time for _, time, _ in read(*messages, format="opcua-pubsub")] == [T0, T0 + 12, T0 + 100, ARRIVAL]


def test_a_resent_setpoint_keeps_its_old_time_unless_another_is_chosen():
    message = pubsub(P101={"Value": 5, "SourceTimestamp": "2026-03-02T07:00:00Z", "ServerTimestamp": ISO})
    assert read(message, format="opcua-pubsub") == [("P101", T0 - 3_600_000, 5)]
    server = "[].Messages[].Payload.*.ServerTimestamp"
    assert read(message, format="opcua-pubsub", time=server) == [("P101", T0, 5)]


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("opcua-pubsub", {"MessageType": "ua-data", "Messages": [{"MessageType": "ua-keepalive"}]}),
        ("opcua-pubsub", {"MessageType": "ua-metadata", "MetaData": {"Fields": []}}),
        ("opcua-pubsub", pubsub()),
        ("kepware", kepware()),
        ("opc-publisher", []),
    ],
)
def test_a_heartbeat_is_no_fault(format, message):
    assert read(message, format=format) == []


def test_opc_publisher_unbatched_and_without_display_names():
    entries = [entry for payload in sample("opc-publisher")[:4] for entry in json.loads(payload)]
    for entry in entries[::3]:
        del entry["DisplayName"]
    assert read(*entries, format="opc-publisher") == expected()


def test_an_empty_display_name_gives_way_to_the_node_id():
    entries = [{"DisplayName": "", "NodeId": f"s={name}", "Value": 5} for name in ("A.P101", "B.P101", "other")]
    decoded = decode(entries, format="opc-publisher")
    assert (rows(decoded), decoded.unknown_names) == ([("P101", ARRIVAL, 5)], ["s=other"])
    assert "'s=B.P101'" in decoded.rejected[0]


def test_a_metric_with_only_an_alias_is_rejected_unless_the_settings_name_it():
    message = sparkplug({"alias": 7, "value": 1}, {"name": "P101", "value": 2})
    decoded = decode(message, format="sparkplug")
    assert rows(decoded) == [("P101", T0, 2)]
    assert "alias" in decoded.rejected[0]
    settings = {"name": ("metrics[].name", "metrics[].alias"), "names": {"7": "FIT101"}}
    assert read(message, format="sparkplug", **settings) == [("FIT101", T0, 1), ("P101", T0, 2)]


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        ({"dataType": "Int32", "value": 4294967284}, -12),
        ({"dataType": "Int32", "value": -12}, -12),
        ({"dataType": "UInt32", "value": 4294967284}, 4294967284),
        ({"dataType": "Int16", "value": 65524}, -12),
        ({"dataType": "Int64", "value": 2**64 - 12}, -12),
        ({"dataType": "Int64", "value": 4294967284}, 4294967284),
        ({"datatype": 1, "int_value": 4294967284}, -12),
        ({"datatype": 4, "long_value": str(2**64 - 12)}, -12),
        ({"datatype": 3, "intValue": 4294967284}, -12),
        ({"datatype": 11, "boolean_value": False}, 0),
        ({"datatype": 9, "value": None, "int_value": None, "float_value": 1.5}, 1.5),
        ({"dataType": "Float", "isNull": True}, None),
        ({"value": 5, "properties": {"Quality": {"value": 500}}}, None),
    ],
)
def test_sparkplug_s_types(metric, value):
    assert read(sparkplug({"name": "FIT101"} | metric), format="sparkplug") == [("FIT101", T0, value)]


def test_a_number_that_its_type_cannot_hold_is_rejected():
    message = sparkplug({"name": "FIT101", "dataType": "Int8", "value": 300})
    assert "300 of 'FIT101'" in decode(message, format="sparkplug").rejected[0]


def test_ignition_s_qualities_can_be_set():
    metrics = [{"name": "P101", "value": 5, "properties": {"Quality": {"value": code}}} for code in (0, -2147483136)]
    assert [row[2] for row in read(sparkplug(*metrics), format="sparkplug", good=(0, 192))] == [5, None]


@pytest.mark.parametrize("key", ["tags", "fields"])
def test_plc4x_with_and_without_its_schema(key):
    payload = {key: {"FIT101": 5, "P101": None}, "timestamp": T0}
    assert (
        read(payload, {"schema": {}, "payload": payload}, format="plc4x") == [("FIT101", T0, 5), ("P101", T0, None)] * 2
    )
