"""A batch of Kafka messages to readings."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plantwatch.ingest.messages.native import decode_messages
from plantwatch.ingest.messages.settings import MessageSettings
from plantwatch.ingest.readings import Readings

Payloads: TypeAlias = "pa.BinaryArray | Sequence[bytes | None]"


class Decoded(NamedTuple):
    readings: Readings  # in message order
    positions: NDArray[np.intp]  # of each reading's message in the batch
    rejected: dict[int, str]  # the reason, by position
    unknown: int  # readings of sensors outside the bundle
    unknown_names: list[str]  # a bounded sample of them


class MessageDecoder:
    def __init__(self, settings: MessageSettings, slots: Mapping[str, int]) -> None:
        self._slots = slots

    def decode(self, payloads: Payloads, arrivals: NDArray[np.int64], keys: "Payloads | None" = None) -> Decoded:
        batch = payloads.to_pylist() if isinstance(payloads, pa.Array) else payloads
        readings, positions, rejected = decode_messages(batch, self._slots)
        return Decoded(readings, positions, rejected, len(batch) - len(readings) - len(rejected), [])
