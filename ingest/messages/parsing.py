"""Payloads to objects that hold only what a format's paths lead to.

The types accept any JSON at all: a wrong entry is found later, and costs its message no other entry.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import UNSET
from numpy.typing import NDArray

from plantwatch.ingest.messages import limits
from plantwatch.ingest.messages.formats import Format
from plantwatch.ingest.messages.paths import Path, Step, parse_path

type Payloads = pa.BinaryArray | Sequence[bytes | None]
Leaves = list[tuple[Path, bool]]  # each path, and whether a float will do for a whole number at its end

_SCALAR: Any = bool | float | str | None
_FAILURES = (msgspec.DecodeError, ValueError, TypeError, RecursionError)
_NEARLY_JSON = re.compile(rb"NaN|Infinity|[eE]\+?\d{3}|^\xef\xbb\xbf")
# The commonest keys. Spelt out, they are read twice as fast as through attrgetter.
_GETTERS: dict[str, Callable[[list[Any]], list[Any]]] = {
    "timestamp": lambda nodes: [node.timestamp for node in nodes],
    "name": lambda nodes: [node.name for node in nodes],
    "value": lambda nodes: [node.value for node in nodes],
    "Value": lambda nodes: [node.Value for node in nodes],
    "fields": lambda nodes: [node.fields for node in nodes],
}


class Node(msgspec.Struct, gc=False):
    """A JSON object that some path goes through."""

    def __bool__(self) -> bool:
        return False  # like UNSET and null, it is nothing in itself


class Parsed(NamedTuple):
    messages: list[Any]
    positions: NDArray[np.intp]
    rejected: dict[int, str]


class Parser:
    def __init__(self, format: Format) -> None:
        # Floats are quicker to make and to read back, but would round a 64-bit name, or a wrapped Int64.
        floats = set(map(parse_path, format.time if format.type else format.time + format.value))
        leaves = [(path, path in floats) for path in format.paths() if path not in [(Step.KEY,), (Step.ARRIVAL,)]]
        self._decoder = msgspec.json.Decoder(_type_for(leaves))

    def parse(self, payloads: Payloads) -> Parsed:
        payloads = payloads if isinstance(payloads, pa.BinaryArray) else as_list(payloads)
        if oversized := _oversized(payloads):
            parsed = self.parse(without(payloads, oversized))
            parsed.rejected.update(dict.fromkeys(oversized, f"The message is over {limits.MESSAGE_BYTES:,} bytes."))
            return parsed
        if isinstance(payloads, pa.BinaryArray) and (messages := self._parse_together(payloads)):
            return Parsed(messages, np.arange(len(messages)), {})
        return self._parse_each(as_list(payloads))

    def _parse_together(self, payloads: pa.BinaryArray) -> list[Any] | None:
        """One call for a batch of sound objects, with no Python object for a payload.

        JSON allows `}`, a line break and `{` in a row only between documents. So no payload can run into the next,
        and if there are as many documents as payloads, each payload is one.
        """
        braced = pc.and_(pc.starts_with(payloads, "{"), pc.ends_with(payloads, "}"))
        if pc.all(braced, skip_nulls=False).as_py():
            lines = pc.binary_join(pa.ListArray.from_arrays([0, len(payloads)], payloads), b"\n")[0].as_buffer()
            with suppress(*_FAILURES):
                if len(messages := self._decoder.decode_lines(lines)) == len(payloads):
                    return messages
        return None

    def _parse_each(self, payloads: list[Any]) -> Parsed:
        messages: list[Any] = []
        rejected: dict[int, str] = {}
        parsed = map(self._decoder.decode, payloads)
        while len(messages) + len(rejected) < len(payloads):
            try:
                messages.extend(parsed)  # goes on where it failed, so good messages never pay for a loop in Python
            except _FAILURES as error:
                position = len(messages) + len(rejected)
                if (message := self._parse_leniently(payloads[position])) is UNSET:
                    rejected[position] = _explain(payloads[position], error)
                else:
                    messages.append(message)
        return Parsed(messages, np.delete(np.arange(len(payloads)), list(rejected)), rejected)

    def _parse_leniently(self, payload: bytes | None) -> Any:
        """Many producers write a bare NaN, 1e999 or a byte order mark, which only Python's own parser takes."""
        if payload and _NEARLY_JSON.search(payload):
            with suppress(*_FAILURES):
                return self._decoder.decode(msgspec.json.encode(json.loads(payload)))
        return UNSET


def as_list(payloads: Payloads) -> list[Any]:
    given: Any = payloads.to_numpy(zero_copy_only=False) if isinstance(payloads, pa.Array) else payloads
    return given if isinstance(given, list) else np.asarray(given, object).tolist()


def without(payloads: Payloads, positions: list[int]) -> list[Any]:
    """With tombstones in those places."""
    others = as_list(payloads).copy()
    for position in positions:
        others[position] = None
    return others


def field_of(cells: list[Any], key: str) -> list[Any]:
    """UNSET for a cell that lacks the field, or is no object."""
    attribute = _attribute_for(key)
    try:
        return _GETTERS[key](cells) if key in _GETTERS else list(map(attrgetter(attribute), cells))
    except AttributeError:
        return [getattr(cell, attribute, UNSET) for cell in cells]


def _attribute_for(key: str) -> str:
    return key if key in _GETTERS else f"key_{key.encode().hex()}"


def _type_for(leaves: Leaves) -> Any:
    scalar = _SCALAR if all(floats for path, floats in leaves if not path) else _SCALAR | int
    deeper = [(path, floats) for path, floats in leaves if path]
    if any(path[0] is Step.ITEMS for path, _ in deeper):
        inner = _step_in(deeper)
        item = _object_for([(path, floats) for path, floats in inner if path])
        return list[item | scalar | int | list[Any]] | item | scalar  # type: ignore[valid-type]
    return _object_for(deeper) | scalar | list


def _object_for(leaves: Leaves) -> Any:
    if not leaves:
        return dict
    if any(path[0] is Step.FIELDS for path, _ in leaves):
        return dict[str, _type_for(_step_in(leaves))]  # type: ignore[misc]
    keys = {_attribute_for(path[0]): path[0] for path, _ in leaves if isinstance(path[0], str)}
    fields = [(name, _type_for(_step_in(leaves, key)), UNSET) for name, key in keys.items()]
    return msgspec.defstruct("Object", fields, bases=(Node,), rename=keys)


def _step_in(leaves: Leaves, key: str | None = None) -> Leaves:
    return [(path[1:], floats) for path, floats in leaves if key in (None, path[0])]


def _oversized(payloads: Payloads) -> list[int]:
    total = payloads.nbytes if isinstance(payloads, pa.BinaryArray) else sum(map(len, filter(None, payloads)))
    if total <= limits.MESSAGE_BYTES:
        return []
    return [at for at, payload in enumerate(as_list(payloads)) if payload and len(payload) > limits.MESSAGE_BYTES]


def _explain(payload: bytes | None, error: Exception) -> str:
    if not payload:
        return "The message is a tombstone." if payload is None else "The message is empty."
    if isinstance(error, RecursionError):
        return "The message is nested too deeply."
    return f"The message cannot be read as JSON: {error}."
