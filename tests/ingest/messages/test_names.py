import pytest

from decoding import SENSORS, T0, decode, decoder, kepware, native, read, rows
from plantwatch.ingest.messages import MessageSettings
from plantwatch.ingest.messages.names import match_names

TWO_LINES = kepware({"id": "Line1.FIT101", "v": 1}, {"id": "Line2.FIT101", "v": 2})


@pytest.mark.parametrize("name", ["FIT101", "Line1.PLC.FIT101", "Line1/FIT101", "ns=2;s=FIT101", "[default]FIT101"])
def test_a_gateway_s_prefix_is_found_out(name):
    assert read(kepware({"id": name}), format="kepware") == [("FIT101", T0, 1)]


@pytest.mark.parametrize("name", ["XFIT101", "Line1_FIT101", "FIT101.HighLimit", "fit101"])
def test_a_name_that_is_merely_like_a_sensor_s_is_unknown(name):
    assert decode(kepware({"id": name}), format="kepware").unknown_names == [name]


def test_native_names_are_exact():
    assert decode(native(name="Line2.FIT101")).unknown == 1


def test_the_longest_ending_wins():
    sensors = ["FIT101", "PLC.FIT101"]
    assert read(kepware({"id": "Line1.PLC.FIT101"}), format="kepware", sensors=sensors) == [("PLC.FIT101", T0, 1)]


def test_two_lines_are_never_merged_in_a_batch_or_across_batches():
    one = decoder("kepware")
    for message in (TWO_LINES, kepware({"id": "Line2.FIT101", "v": 2}, {"id": "Line1.FIT101", "v": 1})):
        decoded = decode(message, using=one)
        assert rows(decoded) == [("FIT101", T0, 1)]
        assert "Both 'Line1.FIT101' and 'Line2.FIT101'" in decoded.rejected[0]
    assert one.sources == {"FIT101": "Line1.FIT101"}


def test_a_sensor_s_own_name_is_never_locked_out():
    stray, own = kepware({"id": "Test.FIT101", "v": 9}), kepware({})
    decoded = decode(stray, own, stray, own, format="kepware")
    assert (decoded.positions.tolist(), list(decoded.rejected)) == ([0, 1, 3], [2])
    decoded = decode(own, stray, format="kepware")
    assert (decoded.positions.tolist(), decoded.rejected, decoded.unknown) == ([0], {}, 1)


@pytest.mark.parametrize(
    "settings", [{"prefix": "Line2."}, {"names": {"Line2.FIT101": "FIT101"}}, {"rewrite": {r"^Line2\.(\D+)": r"\1"}}]
)
def test_a_rule_or_a_table_chooses_the_line(settings):
    decoded = decode(TWO_LINES, format="kepware", **settings)
    assert (rows(decoded), decoded.rejected, decoded.unknown_names) == ([("FIT101", T0, 2)], {}, ["Line1.FIT101"])


def test_a_rule_that_merges_two_names_is_caught():
    assert "Both" in decode(TWO_LINES, format="kepware", rewrite={r"^Line\d\.": ""}).rejected[0]


def test_a_table_may_swap_names_and_give_a_sensor_two():
    names = {"FIT101": "LIT101", "LIT101": "FIT101", "old": "P101", "new": "P101"}
    found = read(*(native(name=name) for name in names), names=names)
    assert [name for name, *_ in found] == list(names.values())


def test_a_scope_tells_equal_names_apart():
    messages = [{"fields": {"FIT101": line}, "tags": {"line": f"L{line}"}, "timestamp": T0} for line in (1, 2)]
    settings = {"format": "telegraf", "scope": "tags.line"}
    assert read(*messages, sensors=["L1.FIT101", "L2.FIT101"], **settings) == [
        ("L1.FIT101", T0, 1),
        ("L2.FIT101", T0, 2),
    ]
    assert read(*messages, prefix="L2.", **settings) == [("FIT101", T0, 2)]


def test_settled_names_hold_for_a_worker_that_sees_only_the_other_line():
    matches = match_names(MessageSettings("kepware"), ["Line1.FIT101", "other"], SENSORS)
    assert (matches.sensors, matches.conflicts) == ({"Line1.FIT101": "FIT101", "other": "other"}, [])
    decoded = decode(kepware({"id": "Line2.FIT101"}), format="kepware", names=matches.settings.names)
    assert (rows(decoded), decoded.unknown) == ([], 1)


def test_settling_finds_a_conflict_unless_one_name_is_exact():
    names = ["Line1.FIT101", "Line2.FIT101", "Spare.P101", "P101"]
    matches = match_names(MessageSettings("kepware"), names, SENSORS)
    assert len(matches.conflicts) == 1
    assert "'FIT101'" in matches.conflicts[0]
    assert read(
        kepware({"id": "Spare.P101"}, {"id": "P101", "v": 2}), format="kepware", names=matches.settings.names
    ) == [("P101", T0, 2)]
