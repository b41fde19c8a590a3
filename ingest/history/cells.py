"""A history's cells as values, qualities and labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plantwatch.errors import InputError
from plantwatch.ingest.history.settings import HistorySettings
from plantwatch.ingest.states import STATES

BLANK = np.nan  # no reading, so the last one holds
MISSING = np.inf  # a reading which says that the value is not known

Place = Callable[[int], str]  # says where the cell with this index is

_OTHER_MARK = {".": ",", ",": "."}
_GOOD = re.compile(r"(good|ok|true|valid|normal|gut).*|")
_BAD = re.compile(r"(bad|uncertain|false|invalid|stale|error|fail|questionable|suspect|comm|not|schlecht).*")
_DA_GOOD = range(192, 256)
_LABELS = dict.fromkeys(["", "0", "normal", "false", "no", "-999"], False)  # BATADAL writes -999 for "not known"
_LABELS |= dict.fromkeys(["1", "attack", "anomaly", "anomalous", "abnormal", "fault", "true", "yes"], True)


class Values:
    """Reads one sheet's text as numbers, with the decimal mark that its first fractions show."""

    def __init__(self, settings: HistorySettings, separator: str) -> None:
        self.mark: str | None = settings.decimal
        self._separator = separator
        self._words = STATES | {word.lower(): value for word, value in settings.states.items()}
        self._words |= dict.fromkeys(["", "null", "none"], BLANK)

    def read(self, text: pl.Series, place: Place) -> NDArray[np.float64]:
        self.mark = self.mark or self._find_mark(text, place)
        mark = self.mark or "."
        plain = _to_numbers(text, mark).to_numpy(writable=True)
        if len(odd := np.flatnonzero(np.isnan(plain) & text.is_not_null().to_numpy())):
            plain[odd] = self._read_odd(text[odd], mark, lambda index: place(odd[index]))
        return plain

    def _read_odd(self, text: pl.Series, mark: str, place: Place) -> NDArray[np.float64]:
        """Padded and grouped numbers, states, and the texts that stand for a fault."""
        spellings = text.unique()
        tidy = spellings.str.normalize("NFKC").str.strip_chars(' \t"').str.to_lowercase().str.replace("\u2212", "-")
        ungrouped = tidy.str.replace_all(f"[{_OTHER_MARK[mark]} ']", "")
        numbers = _to_numbers(ungrouped.zip_with(tidy.str.contains(_grouped(mark)), tidy), mark).fill_nan(MISSING)
        if len(wrong := spellings.filter(numbers.is_null() & tidy.str.contains(r"^[-+]?\d[\d.,]*$"))):
            index = text.is_in(wrong.implode()).arg_true()[0]
            raise InputError(
                f"{place(index)} has {text[index]!r}, but the decimal mark is {mark!r}: "
                "correct the cell, or give --decimal or --ignore-column."
            )
        words = tidy.replace_strict(self._words, default=MISSING, return_dtype=pl.Float64)
        return text.replace_strict(spellings, numbers.zip_with(numbers.is_not_null(), words)).to_numpy()

    def _find_mark(self, text: pl.Series, place: Place) -> str | None:
        marked = text.str.contains(r"^\s*[-+]?[\d.,' \u00a0\u202f]*[.,]\d+([eE][-+]?\d+)?\s*$").fill_null(False)
        numbers = text.filter(marked).str.strip_chars()
        if numbers.is_empty():
            return None
        points, commas = (
            (numbers.str.contains(rf"[{mark}][^.,]*$") & ~numbers.str.contains(_grouped(other))).sum()
            for mark, other in _OTHER_MARK.items()
        )
        if points or commas:
            return "." if points >= commas else ","
        if self._separator == "," and not numbers.str.contains(",").any():
            return "."
        raise InputError(
            f"{place(marked.arg_true()[0])} has {numbers[0]!r}, which may be a fraction or thousands: "
            "give the decimal mark, as --decimal . or --decimal ,"
        )


def _grouped(mark: str) -> str:
    """The pattern of a number with its thousands set apart, where `mark` is the decimal mark."""
    return rf"^[-+]?[1-9]\d{{0,2}}([{_OTHER_MARK[mark]} ']\d{{3}})+([{mark}]\d*)?$"


def _to_numbers(text: pl.Series, mark: str) -> pl.Series:
    return (text if mark == "." else text.str.replace_many(_OTHER_MARK)).cast(pl.Float64, strict=False)


@dataclass
class Qualities:
    """Judges one sheet's quality cells. 0 is good in OPC UA and bad in OPC DA, whose 192 for good gives it away."""

    good: tuple[str | int, ...]
    zero_is_good: bool | None = None

    def bad(self, column: pl.Series, place: Place) -> NDArray[np.bool_]:
        words = _words(column)
        if self.good:
            return (~words.is_in([str(word).lower().replace(" ", "") for word in self.good])).to_numpy()
        distinct = words.unique(maintain_order=True).to_list()
        opc_da = any(word.isdecimal() and int(word) in _DA_GOOD for word in distinct)
        if self.zero_is_good is None and (opc_da or "0" in distinct):
            self.zero_is_good = not opc_da
        verdicts = {word: self._is_bad(word) for word in distinct}
        return _look_up(column, words, verdicts, place, "list the good ones with --good-quality, or --ignore-column")

    def _is_bad(self, word: str) -> bool | None:
        if not re.fullmatch(r"\d+|0x[\da-f]+", word):
            return False if _GOOD.fullmatch(word) else True if _BAD.fullmatch(word) else None
        code = int(word, 16 if "x" in word else 10)
        if "x" in word or code > 0xFFFF:
            return code >> 30 != 0  # OPC UA's severity
        if self.zero_is_good is False:
            return code not in _DA_GOOD
        return False if code == 0 else None


def read_labels(column: pl.Series, name: str, place: Place) -> NDArray[np.bool_]:
    # WADI's header says so: "1:No Attack, -1:Attack".
    labels = _LABELS | {"1": False, "-1": True} if "-1:" in name.replace(" ", "") else _LABELS
    return _look_up(column, _words(column), dict(labels), place, "write 0 for normal and 1 for anomalous")


def _words(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).fill_null("").str.to_lowercase().str.replace_all(r"\s|\.0+\s*$", "")


def _look_up(
    column: pl.Series, words: pl.Series, meanings: dict[str, bool | None], place: Place, fix: str
) -> NDArray[np.bool_]:
    found = words.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    if found.has_nulls():
        index = found.is_null().arg_true()[0]
        raise InputError(f"{place(index)} has {column[index]!r}, whose meaning is not clear: {fix}.")
    return found.to_numpy()
