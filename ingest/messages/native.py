"""The native message, one JSON object for each reading, decoded a batch at a time."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.readings import Readings, make_readings
from plantwatch.ingest.times import epoch_milliseconds, parse_time


class _Message(msgspec.Struct, gc=False):
    timestamp: float | str
    name: str
    value: float | bool | str | None


class Decoded(NamedTuple):
    """Each message of a batch is a reading, or is rejected, or names a sensor outside the bundle."""

    readings: Readings
    positions: NDArray[np.intp]  # of the readings' messages in the batch
    rejected: dict[int, str]  # the reason, by position


_decode = msgspec.json.Decoder(_Message).decode
_parse_time = lru_cache(4096)(parse_time)  # a tick's readings share their time
_UNUSABLE = _Message(np.nan, "", None)


def decode_messages(payloads: Sequence[bytes | None], slots: Mapping[str, int]) -> Decoded:
    """Never raises. `slots` gives each known sensor's index."""
    rejected: dict[int, str] = {}
    messages: list[_Message] = []
    parsed = map(_decode, payloads)  # type: ignore[arg-type]
    while len(messages) < len(payloads):
        try:
            messages.extend(parsed)  # goes on where it failed, so good messages never pay for a loop in Python
        except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
            rejected[len(messages)] = _explain(payloads[len(messages)], error)
            messages.append(_UNUSABLE)

    sensors = np.fromiter([slots.get(message.name, -1) for message in messages], np.int32, len(messages))
    positions = np.flatnonzero(sensors >= 0)
    if len(positions) < len(messages):
        messages = [messages[position] for position in positions.tolist()]
    times, bad_times = _read_times([message.timestamp for message in messages])
    values, bad_values = _read_values([message.value for message in messages])
    readings = make_readings(sensors[positions], times, values)
    if bad := bad_values | bad_times:
        rejected |= {int(positions[index]): reason for index, reason in bad.items()}
        readings, positions = np.delete(readings, list(bad)), np.delete(positions, list(bad))
    return Decoded(readings, positions, rejected)


def _explain(payload: bytes | None, error: Exception) -> str:
    if not payload:
        return "The message is a tombstone." if payload is None else "The message is empty."
    return f"The message is not a reading in JSON: {error}."


def _read_times(stamps: list[float | str]) -> tuple[NDArray[np.int64], dict[int, str]]:
    reasons, spelt = {}, {}
    if str in set(map(type, stamps)):
        for index, stamp in enumerate(stamps):
            if isinstance(stamp, str):
                stamps[index] = np.nan
                try:
                    spelt[index] = _parse_time(stamp[:64])
                except InputError as error:
                    reasons[index] = f"The timestamp {error}"
    times = epoch_milliseconds(np.fromiter(stamps, np.float64, len(stamps)))
    times[list(spelt)] = list(spelt.values())
    for index in np.flatnonzero(times < 0).tolist():
        reasons.setdefault(index, f"The timestamp {stamps[index]:g} is not an epoch time after 1973.")
    return times, reasons


def _read_values(values: list[float | bool | str | None]) -> tuple[NDArray[np.float64], dict[int, str]]:
    """numpy reads null as NaN, booleans as 1 and 0, and numbers in quotes."""
    try:
        return np.fromiter(values, np.float64, len(values)), {}
    except ValueError:
        numbers, reasons = np.zeros(len(values)), {}
        for index, value in enumerate(values):
            try:
                numbers[index] = value
            except ValueError:
                reasons[index] = f"The value {str(value)[:50]!r} is not a number."
        return numbers, reasons
