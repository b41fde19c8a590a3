"""Payloads to objects that hold only what a format's paths lead to.

Each payload is parsed by itself, so none can run into its neighbour. The types accept any JSON at all: a wrong entry
is found later, and costs the message no other entry.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import UNSET
from numpy.typing import NDArray

from plantwatch.ingest.messages import limits
from plantwatch.ingest.messages.paths import Path, Step

Payloads: TypeAlias = "pa.BinaryArray | Sequence[bytes | None]"

_SCALAR: Any = bool | int | float | str | None
_FAILURES = (msgspec.DecodeError, ValueError, TypeError, RecursionError)
_NEARLY_JSON = re.compile(rb"NaN|Infinity|^\xef\xbb\xbf")


class Node(msgspec.Struct, gc=False):
    """A JSON object that some path goes through."""


class Parsed(NamedTuple):
    messages: list[Any]
    positions: NDArray[np.intp]
    rejected: dict[int, str]


class Parser:
    def __init__(self, paths: list[Path]) -> None:
        inside = [path for path in paths if path[0] not in (Step.KEY, Step.ARRIVAL)]
        self._decode = msgspec.json.Decoder(_type_for(inside)).decode

    def parse(self, payloads: Payloads) -> Parsed:
        batch = as_list(payloads)
        rejected = dict.fromkeys(_oversized(payloads), f"The message is larger than {limits.MESSAGE_BYTES:,} bytes.")
        if rejected:
            batch = [None if position in rejected else payload for position, payload in enumerate(batch)]
        messages: list[Any] = []
        parsed = map(self._decode, batch)
        while len(messages) < len(batch):
            try:
                messages.extend(parsed)  # goes on where it failed, so good messages never pay for a loop in Python
            except _FAILURES as error:
                position = len(messages)
                messages.append(self._parse_leniently(batch[position]))
                if messages[position] is UNSET:
                    rejected.setdefault(position, _explain(batch[position], error))
        if rejected:
            messages = [message for message in messages if message is not UNSET]
        return Parsed(messages, np.delete(np.arange(len(batch)), list(rejected)), rejected)

    def _parse_leniently(self, payload: bytes | None) -> Any:
        """Many producers write a bare NaN or a byte order mark, which JSON forbids and Python's own parser takes."""
        if payload and _NEARLY_JSON.search(payload):
            with suppress(*_FAILURES):
                return self._decode(msgspec.json.encode(json.loads(payload)))
        return UNSET


def as_list(payloads: Payloads) -> list[Any]:
    if isinstance(payloads, pa.Array):
        payloads = payloads.to_numpy(zero_copy_only=False)
    return payloads.tolist() if hasattr(payloads, "tolist") else list(payloads)  # type: ignore[no-any-return]


def attribute_for(key: str) -> str:
    return key if key in ("timestamp", "name", "value") else f"key_{key.encode().hex()}"


def _type_for(paths: list[Path]) -> Any:
    paths = [path for path in paths if path]
    if any(path[0] is Step.ITEMS for path in paths):
        inner = [path[1:] for path in paths if path[1:]]
        item = _object_for(inner) if inner else dict
        return list[item | _SCALAR | list] | item | _SCALAR  # type: ignore[valid-type]
    return _object_for(paths) | _SCALAR | list if paths else Any


def _object_for(paths: list[Path]) -> Any:
    if any(path[0] is Step.FIELDS for path in paths):
        return dict[str, _type_for([path[1:] for path in paths])]  # type: ignore[misc]
    keys = {attribute_for(path[0]): path[0] for path in paths if isinstance(path[0], str)}
    fields = [(name, _type_for([path[1:] for path in paths if path[0] == key]), UNSET) for name, key in keys.items()]
    return msgspec.defstruct("Object", fields, bases=(Node,), rename=keys)


def _oversized(payloads: Payloads) -> list[int]:
    total = payloads.nbytes if isinstance(payloads, pa.Array) else sum(map(len, filter(None, payloads)))
    if total <= limits.MESSAGE_BYTES:
        return []
    return [at for at, payload in enumerate(as_list(payloads)) if payload and len(payload) > limits.MESSAGE_BYTES]


def _explain(payload: bytes | None, error: Exception) -> str:
    if not payload:
        return "The message is a tombstone." if payload is None else "The message is empty."
    if isinstance(error, RecursionError):
        return "The message is nested too deeply."
    return f"The message is not JSON: {error}."
