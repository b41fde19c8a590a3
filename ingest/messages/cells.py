"""What messages hold, as columns of numbers: values, times, qualities and types."""

import math
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import UNSET
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.messages import limits
from plantwatch.ingest.messages.formats import Good
from plantwatch.ingest.messages.parsing import Node
from plantwatch.ingest.states import STATES
from plantwatch.ingest.times import epoch_milliseconds, parse_time

Cells = list[Any]  # as they were parsed
Column = NDArray[np.float64]

# No JSON number is infinite, so a column has room for these two.
ABSENT = -math.inf
UNREADABLE = math.inf

_SCALARS = frozenset({bool, int, float, str})
_NO_TIME = ("0001-01-01T00:00:00", "1601-01-01T00:00:00")  # how .NET and OPC UA write null
_STATUS_CODE = re.compile(r"(?:.*\()?(0x[\da-f]{1,8}|\d{1,10})\)?", re.ASCII)
# The least number that a signed type cannot hold, by Sparkplug's names and codes.
_CEILINGS = {
    "int8": 2**7,
    "int16": 2**15,
    "int32": 2**31,
    "int64": 2**63,
    "1": 2**7,
    "2": 2**15,
    "3": 2**31,
    "4": 2**63,
}
STATUS_TYPE = -1.0  # OPC UA's type 19, which a field has when it holds a bad status in its value's place


def is_scalar(cell: Any) -> bool:
    return type(cell) in _SCALARS


def as_text(cell: bool | int | float | str) -> str:
    """One spelling for cells that Python holds equal, such as true, 1 and 1.0."""
    return cell if isinstance(cell, str) else str(int(cell) if cell == int(cell) else cell)


class Lookup:
    """Reads cells that repeat, judging each distinct one once."""

    def __init__(self, judge: Callable[[str], float], room: int = 10_000) -> None:
        self._judge, self._room = judge, room
        self._known: dict[Any, float] = {}

    def read(self, cells: Cells) -> Column:
        known = self._known
        try:
            return _pack(itemgetter(*cells)(known) if len(cells) > 1 else [known[cell] for cell in cells])
        except (KeyError, TypeError):
            return _pack([known[cell] if type(cell) is str and cell in known else self._learn(cell) for cell in cells])

    def _learn(self, cell: Any) -> float:
        if isinstance(cell, list | dict | Node):
            return _judge_other(cell)
        if cell not in self._known:
            text = as_text(cell) if is_scalar(cell) else ""
            if len(text) > limits.NAME_LENGTH:
                return UNREADABLE
            if len(self._known) >= self._room:
                self._known.clear()
            self._known[cell] = float(self._judge(text)) if text else ABSENT
        return self._known[cell]


class Values:
    def __init__(self, states: Mapping[str, float]) -> None:
        self._words = STATES | {"": math.nan} | {word.strip().lower(): value for word, value in states.items()}

    def read(self, cells: Cells) -> Column:
        """NaN where a message says that it has no value."""
        try:
            return _pack(cells)
        except struct.error:
            return _pack([cell if type(cell) is float else self._read_one(cell) for cell in cells])

    def _read_one(self, cell: Any) -> float:
        if isinstance(cell, str) and (state := self._words.get(cell.strip().lower())) is not None:
            return state
        return math.nan if cell is None else _read_number(cell)


def read_times(cells: Cells) -> Column:
    """In milliseconds."""
    with suppress(struct.error):
        return _from_epoch(_pack(cells))
    with suppress(pa.ArrowTypeError):
        return _from_text(pa.array(cells, pa.string()))
    times = _from_epoch(_pack([cell if type(cell) is float else ABSENT for cell in cells]))
    others = np.flatnonzero(times == ABSENT).tolist()
    texts = [row for row in others if type(cells[row]) is str]
    rest = [row for row in others if type(cells[row]) is not str]
    times[rest] = _from_epoch(_pack([_read_number(cells[row]) for row in rest]))
    times[texts] = _from_text(pa.array([cells[row] for row in texts], pa.string()))
    return times


def quality_lookup(good: Good) -> Lookup:
    """1 for good and 0 for anything else."""
    if good == "opcua":
        return Lookup(_is_good_status)
    words = {spelling(word).lower() for word in good for spelling in (str, as_text)}
    return Lookup(lambda text: text.strip().lower() in words)


def type_lookup() -> Lookup:
    """A signed type's ceiling, STATUS_TYPE, or 0."""
    return Lookup(lambda text: STATUS_TYPE if text == "19" else _CEILINGS.get(text.lower(), 0))


def signed(cell: Any, ceiling: int) -> float:
    """Sparkplug carries signed numbers in unsigned fields, of their own width or of 32 or 64 bits."""
    with suppress(ValueError):
        for span in (2 * ceiling, 2**32, 2**64):
            if span - ceiling <= int(cell) < span:
                return int(cell) - span
    return UNREADABLE


def _pack(numbers: Sequence[Any]) -> Column:
    """Twice as fast as numpy, and takes nothing but numbers and booleans."""
    return np.frombuffer(bytearray(struct.Struct(f"{len(numbers)}d").pack(*numbers)))


def _judge_other(cell: Any) -> float:
    """Another path leads on into a Node."""
    return ABSENT if cell is UNSET or cell is None or isinstance(cell, Node) else UNREADABLE


def _read_number(cell: Any) -> float:
    if type(cell) not in _SCALARS:
        return _judge_other(cell)
    try:
        number = float(cell)
    except (ValueError, OverflowError):
        return UNREADABLE
    return number if math.isfinite(number) else math.nan


def _from_epoch(numbers: Column) -> Column:
    times = epoch_milliseconds(numbers)
    return np.where(times >= 0, times, np.where(numbers == ABSENT, ABSENT, UNREADABLE))


def _from_text(texts: pa.StringArray) -> Column:
    """Arrow reads ISO 8601 in bulk, if all of it is sound and either all or none has a zone. Python reads the rest."""
    times = np.full(len(texts), ABSENT)
    # Beyond these years Arrow's nanoseconds overflow in silence.
    usual = pc.and_(pc.greater(texts, "1971"), pc.less(texts, "2200")).fill_null(False)
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            nanoseconds = texts.filter(usual).cast(pa.timestamp("ns", zone)).cast(pa.int64())
            times[usual.to_numpy(zero_copy_only=False)] = nanoseconds.to_numpy() // 1_000_000
            break
    rest = times == ABSENT
    times[rest] = [_read_time(text[:100]) if text else ABSENT for text in texts.filter(pa.array(rest)).to_pylist()]
    return times


@lru_cache(4096)
def _read_time(text: str) -> float:
    try:
        return ABSENT if text.startswith(_NO_TIME) else parse_time(text)
    except InputError:
        return UNREADABLE


def _is_good_status(text: str) -> bool:
    """OPC UA's two severity bits, in a number or at the end of Telegraf's sentence, or else the status's name."""
    text = text.strip().lower()
    if code := _STATUS_CODE.fullmatch(text):
        return int(code[1], 16 if "x" in code[1] else 10) >> 30 == 0
    return text.startswith(("good", "ok"))
