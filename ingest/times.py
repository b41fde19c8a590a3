"""Times and durations as people write them. Inside the program both are milliseconds, and times are UTC."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plantwatch.errors import InputError

NEVER = -(2**60)  # far enough from the limits of int64 to add to
FOREVER = 2**60

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}
_FIRST, _LAST = 1e11, 1e14  # 1973 to 5138: a factor of 1,000, so a number's size tells its unit


def epoch_milliseconds(numbers: ArrayLike) -> NDArray[np.int64]:
    """Epoch seconds, milliseconds, microseconds or nanoseconds as milliseconds. NEVER for any other number."""
    given = np.asarray(numbers, np.float64)
    times = np.full(given.shape, NEVER)
    for unit in (1e-3, 1, 1e3, 1e6):
        fits = (given >= _FIRST * unit) & (given < _LAST * unit)
        times[fits] = np.rint(given[fits] / unit)
    return times


def parse_time(text: str) -> int:
    """ISO 8601, which is UTC unless it names a zone, or an epoch number."""
    text = text.strip()
    try:
        if re.fullmatch(r"\d{9,}(\.\d*)?", text):
            time = int(epoch_milliseconds([float(text)])[0])
        else:
            moment = datetime.fromisoformat(text)
            time = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
    except ValueError:
        time = NEVER
    if not 0 <= time < _LAST:
        raise InputError(f"{text[:50]!r} is not a time: write it as 2026-03-02T08:00:00Z or as epoch milliseconds.")
    return time


def format_time(time: int) -> str:
    moment = _EPOCH + timedelta(milliseconds=int(time))
    return moment.isoformat(timespec="milliseconds" if time % 1000 else "seconds").replace("+00:00", "Z")


def parse_duration(text: str) -> int:
    """A number with a unit, such as `500ms` or `1.5h`. A bare number is seconds."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d|)(?:(?<=m)in)?", text.strip().lower())
    duration = round(float(match[1]) * _UNITS[match[2] or "s"]) if match else 0
    if duration == 0:
        raise InputError(f"{text!r} is not a duration above zero: write it as 500ms, 10s, 5m, 1h or 2d.")
    return duration


def format_duration(duration: int) -> str:
    """In the largest unit that leaves at least 1, to three digits."""
    unit = next((unit for unit, size in _UNITS.items() if duration >= size), "ms")
    return f"{round(duration / _UNITS[unit], 2):g}{unit}"
