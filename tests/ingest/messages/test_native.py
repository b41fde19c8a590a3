import pytest

from decoding import T0, decode, encode, native, read, rows
from plantwatch.ingest.messages import limits

SPELLINGS = [
    T0,
    T0 // 1000,
    T0 / 1000,
    T0 * 10**3,
    T0 * 10**6,
    str(T0),
    "2026-03-02T08:00:00Z",
    "2026-03-02T08:00:00.0000000Z",
    "2026-03-02T08:00:00.000999999Z",
    "2026-03-02T09:00:00+01:00",
    "2026-03-02T02:30:00.000-0530",
    "2026-03-02 08:00:00",
    "20260302T080000Z",
]


@pytest.mark.parametrize("stamp", SPELLINGS)
def test_one_instant_in_any_spelling(stamp):
    assert read(native(timestamp=stamp, location="intake")) == [("FIT101", T0, 2.43)]


@pytest.mark.parametrize("first", [0, 6])
def test_spellings_may_be_mixed_in_a_batch(first):
    assert {time for _, time, _ in read(*(native(timestamp=stamp) for stamp in SPELLINGS[first:]))} == {T0}


def test_five_readings_in_a_second_keep_their_times_and_order():
    times = [T0 + 800, T0, T0 + 200, T0 + 200, T0 + 600]
    messages = [native(timestamp=time / 1000, value=index) for index, time in enumerate(times)]
    assert read(*messages) == [("FIT101", time, index) for index, time in enumerate(times)]


@pytest.mark.parametrize(
    ("value", "number"),
    [(True, 1), (False, 0), (1, 1), (0, 0), ("true", 1), ("On", 1), (" CLOSED ", 0), ("1.5", 1.5), ("-2e3", -2000)],
)
def test_booleans_states_and_quoted_numbers_are_values(value, number):
    assert read(native(name="P101", value=value)) == [("P101", T0, number)]


def test_a_plant_may_name_its_own_states():
    messages = native(value="TRIPPED"), native(value="open")
    assert [value for *_, value in read(*messages, states={"Tripped": 2, "Open": 0})] == [2, 0]


@pytest.mark.parametrize("text", ["null", '""', '"NaN"', '"Infinity"', '"-inf"', "NaN", "-Infinity", "1e999"])
def test_what_is_no_finite_number_is_missing(text):
    payload = encode(native(value="?")).replace(b'"?"', text.encode())
    assert read(payload, native()) == [("FIT101", T0, None), ("FIT101", T0, 2.43)]


def test_a_bare_nan_leaves_text_alone():
    assert read(native(name="NaN", value=float("nan")), sensors=["NaN"]) == [("NaN", T0, None)]


def test_a_byte_order_mark_and_white_space_do_no_harm():
    assert len(read(b"\xef\xbb\xbf" + encode(native()), b" " + encode(native()) + b"\r\n")) == 2


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (None, "tombstone"),
        (b"", "empty"),
        (b'{"timestamp": 17', "truncated"),
        (b"\xff\xfe", "malformed"),
        (b'{"name": "\xff"}', "UTF-8"),
        (b'{"name": "\\ud800", "value": NaN}', "cannot be read"),
        (b"[1]", "no name"),
        pytest.param(b'{"x":' + b"[" * 5_000_000, "nested too deeply", id="deep"),
        pytest.param(b'{"value":NaN,"x":' + b"[" * 5_000_000, "cannot be read", id="deep and lenient"),
        (encode(native()) + b"\n" + encode(native()), "trailing"),
        ({"timestamp": T0, "name": "FIT101"}, "no value at `value`"),
        ({"name": "FIT101", "value": 1}, "no time at `timestamp`"),
        (native(name=["FIT101"]), "is not text"),
        (native(name="x" * (limits.NAME_LENGTH + 1)), "at most 512 characters"),
        (native(value="I/O Timeout"), "'I/O Timeout' of 'FIT101' is not a number"),
        (native(value=[1]), "[...] of 'FIT101' is not a number"),
        (native(timestamp="yesterday"), "'yesterday' of 'FIT101' is not a time"),
        (native(timestamp="2026-02-30T08:00:00Z"), "is not a time"),
        (native(timestamp="9999-12-31T23:59:59Z"), "is not a time"),
        (native(timestamp=12), "timestamp 12 of"),
        (native(timestamp=True), "is not a time"),
    ],
    ids=lambda parameter: repr(parameter)[:30],
)
def test_a_bad_message_is_rejected_with_its_cause(message, cause):
    assert cause in decode(message).rejected[0]
    decoded = decode(native(), message, native())
    assert decoded.positions.tolist() == [0, 2]
    assert list(decoded.rejected) == [1]


def test_a_sensor_outside_the_bundle_is_counted_whatever_its_value_and_time():
    decoded = decode(native(name="note", value="shift change", timestamp="noon"), native(), native(name="note"))
    assert (len(rows(decoded)), decoded.rejected, decoded.unknown, decoded.unknown_names) == (1, {}, 2, ["note"])
