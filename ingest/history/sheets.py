"""A sheet is one table of cells under a header. Delimited text has its separator and its header found here."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from typing import IO

import polars as pl

from plantwatch.errors import InputError
from plantwatch.ingest.history.stamps import is_stamp, names_time

_SEPARATORS = ",;\t|"
_HEAD_LINES = 200
_BATCH_CELLS = 250_000
_NUMBER = re.compile(r"[-+]?[\d.,]+")


@dataclass(frozen=True)
class Sheet:
    name: str
    format: str
    header: tuple[str, ...]
    batches: Callable[[], Iterator[pl.DataFrame]]  # from the top at each call; columns are taken by position
    first_row: int = 1  # as a spreadsheet would number it
    separator: str = ","


def batch_rows(width: int) -> int:
    """Each column costs time in each batch, so a very wide table gets larger batches."""
    return max(_BATCH_CELLS // width, min(1024, 32 * _BATCH_CELLS // width), 1)


def frame_sheet(name: str, frame: pl.DataFrame) -> Sheet:
    return Sheet(name, "data frame", tuple(frame.columns), lambda: frame.iter_slices(batch_rows(frame.width)))


def text_sheet(name: str, format: str, open_text: Callable[[], AbstractContextManager[IO[str]]]) -> Sheet:
    with open_text() as text:
        head = list(islice(text, _HEAD_LINES))
    if not any(map(str.strip, head)):
        raise InputError("the file is empty: export it again.")
    found = {separator: _find_header(head, separator) for separator in _SEPARATORS}
    separator = max(found, key=lambda separator: found[separator][0])
    _, lines_above, header = found[separator]
    if not lines_above:
        raise InputError("there is no header: name the columns in the first row, between commas, semicolons or tabs.")
    opens_quote = re.compile(rf'"(?<![^\n{separator}]")').search

    def batches() -> Iterator[pl.DataFrame]:
        row = lines_above + 1
        with open_text() as text:
            list(islice(text, lines_above))
            while lines := "".join(islice(text, batch_rows(4 * len(header)))):
                quote = '"' if opens_quote(lines) else None  # else it is a sign for inches
                if quote and lines.count(quote) % 2:
                    lines += _rest_of_cell(text, row)
                # One column more than the header has shows the rows that are too long.
                wider = separator.join(map(str, range(len(header) + 1)))
                cells = pl.read_csv(
                    f"{wider}\n{lines}".replace("\0", "").encode(),  # fixed-width exports pad names with NUL
                    separator=separator,
                    quote_char=quote,
                    infer_schema=False,
                    truncate_ragged_lines=True,
                )
                surplus = cells.drop_in_place(cells.columns[-1]).str.strip_chars().fill_null("") != ""
                if surplus.any():
                    raise InputError(
                        f"row {row + surplus.arg_true()[0]} has more cells than the header in row {lines_above}: "
                        f"name every column, and quote the cells that hold {separator!r}."
                    )
                row += cells.height
                yield cells

    return Sheet(name, format, header, batches, lines_above + 1, separator)


def _rest_of_cell(text: IO[str], row: int) -> str:
    rest = ""
    for line in islice(text, _HEAD_LINES):
        rest += line
        if line.count('"') % 2:
            return rest
    raise InputError(f'a quote in or after row {row} is never closed: close it, or write it within a cell as "".')


def _find_header(head: list[str], separator: str) -> tuple[float, int, tuple[str, ...]]:
    """The row most like a header, with its likeness and its last line. Titles, groups and units have fewer names."""
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    best: tuple[float, int, tuple[str, ...]] = (0.0, 0, ("",))
    above_data = best
    for row in reader:
        if any(map(is_stamp, row)):
            above_data = best
            continue
        cells = tuple(cell.replace("\0", "").strip() for cell in row)
        names = {cell for cell in cells if cell and not _NUMBER.fullmatch(cell)}
        likeness = len(names) + len(set(cells)) * (1 if any(map(names_time, names)) else 0.01)
        if len(cells) > 1 and likeness > best[0]:
            best = (likeness, reader.line_num, cells)
    return above_data if above_data[0] else best
