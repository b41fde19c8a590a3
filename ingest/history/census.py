"""A history's sensors as they are met, and the account of what was understood and what was left out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

_NO_NUMBER = "no number or known state"


class Census:
    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}  # each sensor's number in the blocks
        self.locations: dict[str, str] = {}
        self.valued: set[int] = set()
        self.faults: Counter[int] = Counter()
        self.fault_texts: dict[int, str] = {}
        self.bad_quality: Counter[int] = Counter()
        self.blanks: Counter[int] = Counter()
        self.left_out: defaultdict[str, dict[str, None]] = defaultdict(dict)  # for each reason, its columns
        self._remarks: dict[str, None] = {}

    def number(self, names: Iterable[str]) -> NDArray[np.int32]:
        return np.array([self.numbers.setdefault(name, len(self.numbers)) for name in names], np.int32)

    def remark(self, line: str) -> None:
        self._remarks[line] = None

    def notes(self) -> list[str]:
        names = list(self.numbers)
        left_out = {reason: list(columns) for reason, columns in self.left_out.items()}
        for sensor, name in enumerate(names):
            if sensor not in self.valued:
                reason = _NO_NUMBER if sensor in self.faults else "no value"
                left_out.setdefault("bad quality only" if sensor in self.bad_quality else reason, []).append(name)
        notes = [*self._remarks, *(f"Left out, as {reason}: {name_some(each)}" for reason, each in left_out.items())]
        if _NO_NUMBER in left_out:
            notes.append("A site's own words for states are given as [history.states] in --config")
        for counts, texts, title in (
            (self.faults, self.fault_texts, "Missing, as not a number or known state"),
            (self.bad_quality, {}, "Missing, as of bad quality"),
            (self.blanks, {}, "Blank, so the last value holds"),
        ):
            if kept := [(sensor, count) for sensor, count in counts.most_common() if sensor in self.valued]:
                examples = {sensor: f", such as {text[:40]!r}" for sensor, text in texts.items()}
                each = [f"{names[sensor]} ({count:,}{examples.get(sensor, '')})" for sensor, count in kept]
                notes.append(f"{title}: {counted(sum(count for _, count in kept), 'cell')} in {name_some(each)}")
        return notes


def count_cells(sensors: NDArray[np.int32], chosen: NDArray[np.bool_]) -> dict[int, int]:
    """How many of a block's `chosen` cells [row, column] each sensor has."""
    if len(sensors) == 1:
        counts = np.bincount(sensors[0], chosen.sum(axis=0)).astype(np.int64)
    else:
        counts = np.bincount(sensors[chosen])
    return dict(zip(np.flatnonzero(counts).tolist(), counts[counts > 0].tolist(), strict=True))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def name_counts(counts: Counter[str]) -> str:
    return name_some([f"{name} ({count:,})" for name, count in counts.most_common()], 20)


def name_some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
