import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from decoding import T0, decode, decoder, encode, kepware, native, read, rows
from plantwatch.ingest.messages import limits


@pytest.mark.parametrize("container", [list, pa.array])
def test_a_message_may_have_the_largest_size_and_no_more(container):
    room = limits.MESSAGE_BYTES - len(encode(native(note="")))
    payloads = container([encode(native(note="x" * size)) for size in (room, room + 1, 0)])
    decoded = decoder().decode(payloads, np.full(3, T0))
    assert (decoded.positions.tolist(), decoded.rejected) == ([0, 2], {1: "The message is over 16,777,216 bytes."})


def test_a_message_may_hold_the_most_readings_and_no_more(monkeypatch):
    monkeypatch.setattr(limits, "READINGS_IN_MESSAGE", 3)
    decoded = decode(kepware({}, {}, {}, {}), None, kepware({}, {}, {}), format="kepware")
    assert decoded.positions.tolist() == [2, 2, 2]
    assert decoded.rejected == {0: "The message holds more than 3 readings.", 1: "The message is a tombstone."}


def test_nesting_far_beyond_a_gateway_s_is_read():
    assert len(read(encode(native(note="?")).replace(b'"?"', b"[" * 200 + b"]" * 200))) == 1


def test_endless_new_names_take_bounded_memory_and_change_no_result(monkeypatch):
    monkeypatch.setattr(limits, "REMEMBERED_NAMES", 100)
    one, held = decoder("kepware"), []
    tracemalloc.start()
    try:
        for batch in range(12):
            entries = [{"id": f"{batch}-{index}".ljust(400, "x")} for index in range(500)]
            decoded = decode(kepware({"id": f"Line{min(batch, 1)}.FIT101"}, *entries, {"id": "P101"}), using=one)
            assert [name for name, *_ in rows(decoded)] == (["P101"] if batch else ["FIT101", "P101"])
            assert (decoded.unknown, len(decoded.unknown_names)) == (500, limits.REPORTED_NAMES)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[-1] - held[1] < 500 * 400


def test_a_flood_of_bad_messages_loses_no_good_one_and_has_short_reasons():
    flood = [b"{", None, native(value="x" * 5000), native(timestamp="y" * 5000), native(name="z" * 5000)] * 200
    decoded = decode(*flood, native(), *flood)
    assert (decoded.positions.tolist(), len(decoded.rejected)) == ([1000], 2000)
    assert max(map(len, decoded.rejected.values())) < 200
