import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decoding import ARRIVAL, FORMATS, ISO, T0, decode, decoder, encode, native, rows, sample

WORDS = ["", "On", "NaN", "1.5", "Int32", "Good", ISO, "2026-03-02 08:00:00.5", "2026-03-02", "2026-03-02T24:00:00Z"]
KEYS = ["Value", "Body", "Type", "Code", "Status", "name", "value", "timestamp", "fields", "metrics", "Quality"]

scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from([*WORDS, T0, 19, 2**64 - 1, 10**400])
)
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=4,
)


def places(node):
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    return [place for key in keys for place in [(node, key), *places(node[key])]]


@st.composite
def mutated(draw, payload):
    """With one part replaced or taken out."""
    root = [json.loads(payload)]
    parent, key = draw(st.sampled_from(places(root)))
    if parent is root or draw(st.booleans()):
        parent[key] = draw(anything)
    else:
        del parent[key]
    return json.dumps(root[0]).encode()


def batches(format):
    good = st.sampled_from(sample(format))
    cut = st.builds(
        lambda payload, at, head: payload[:at] if head else payload[at:], good, st.integers(0, 80), st.booleans()
    )
    broken = st.none() | st.binary(max_size=10) | cut
    return st.lists(st.one_of(good, good.flatmap(mutated), good.flatmap(mutated), broken), max_size=6)


def has_empty_place(node):
    return any(parent[key] in ([], {}) for parent, key in places([node]))


@pytest.mark.parametrize("format", FORMATS)
@given(data=st.data())
def test_each_message_is_accounted_for_and_changes_no_neighbour(format, data):
    batch = data.draw(batches(format))
    together = decoder(format).decode(
        data.draw(st.sampled_from([batch, pa.array(batch, pa.binary())])), np.full(len(batch), ARRIVAL)
    )
    one_by_one = decoder(format)
    alone = [decode(payload, using=one_by_one) for payload in batch]

    assert rows(together) == [row for own in alone for row in rows(own)]
    assert together.positions.tolist() == [at for at, own in enumerate(alone) for _ in own.readings]
    assert together.rejected == {at: own.rejected[0] for at, own in enumerate(alone) if own.rejected}
    assert together.unknown == sum(own.unknown for own in alone)
    for payload, own in zip(batch, alone, strict=True):
        assert len(own.readings) or own.rejected or own.unknown or has_empty_place(json.loads(payload))
    assert (together.readings["time"] >= 0).all()
    assert json.dumps(together.rejected, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        (b'{"x":"}', b'{","timestamp":1772438400,"name":"P101","value":1}'),
        (b'{"x":[{}', b'{}],"timestamp":1772438400,"name":"P101","value":1}'),
        (b'{"x":', b'{},"timestamp":1772438400,"name":"P101","value":1}'),
    ],
)
def test_halves_do_not_join_even_where_a_double_message_keeps_the_count(head, tail):
    good = encode(native())
    decoded = decoder().decode(pa.array([head, tail, good + b"\n" + good, good]), np.full(4, T0))
    assert (decoded.positions.tolist(), list(decoded.rejected)) == ([3], [0, 1, 2])


@pytest.mark.parametrize("container", [tuple, pd.Series, pa.array, lambda batch: pa.array([b"{}", *batch])[1:]])
@pytest.mark.parametrize("last", [[], [None], [b"\0\0"]])
def test_a_batch_may_come_in_any_container(container, last):
    batch = sample("native") + last
    decoded = decoder().decode(container(batch), np.full(len(batch), T0))
    assert (rows(decoded), decoded.rejected) == (rows(decode(*batch)), decode(*batch).rejected)
