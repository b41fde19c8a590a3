"""The files that a history's path stands for, each opened as sheets."""

import bz2
import csv
import glob
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from plantwatch.errors import InputError
from plantwatch.ingest.history.sheets import Sheet, batch_rows, text_sheet
from plantwatch.ingest.history.stamps import is_day_number, is_stamp, names_time

File = Path | zipfile.Path

_DECOMPRESS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
}
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_COVER_DATES = 5  # a cover sheet has a few, such as those of the export
_TABLES = {".csv", ".tsv", ".txt", ".parquet", ".pq", ".zip", *_WORKBOOKS, *_DECOMPRESS}
_DAMAGE = (
    *(pl.exceptions.PolarsError, pa.ArrowException, CalamineError, csv.Error),
    *(EOFError, OSError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def open_sheets(path: Path, encoding: str, note: Callable[[str], None]) -> list[Sheet]:
    """Those of a file, a folder, a zip archive or a pattern such as `2026-*.csv`, in the order of their names."""
    paths = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not paths:
        raise InputError(f"{path} does not exist: give a file, a folder, or a pattern such as 'exports/*.csv'.")
    sheets = [sheet for each in paths for sheet in _sheets(each, encoding, note)]
    if not sheets:
        raise InputError(f"{path} holds no table with times: give CSV, Parquet or Excel files.")
    return sheets


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Puts the file's name to whatever goes wrong in reading it."""
    name = name or "The data frame"
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except UnicodeError as error:
        raise InputError(f"{name} is not text in UTF-8: name its encoding, as --encoding cp1252 or utf-16.") from error
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno:  # the system's fault, such as a full disk, and not the file's
            raise
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{name} cannot be read ({cause}): export it again as CSV, Parquet or Excel.") from error


def _sheets(file: File, encoding: str, note: Callable[[str], None]) -> Iterator[Sheet]:
    suffix = _suffix(file)
    if file.is_dir() or suffix == ".zip":
        with blaming(str(file)):
            folder = (
                file if file.is_dir() else zipfile.Path(file.open("rb") if isinstance(file, zipfile.Path) else file)
            )
        members: list[File] = list(folder.iterdir())
        for member in sorted(members, key=str):
            if member.name.startswith((".", "~$", "__MACOSX")):  # what systems and open spreadsheets leave about
                continue
            if member.is_dir() or _suffix(member) in _TABLES:
                yield from _sheets(member, encoding, note)
            else:
                note(f"Left out file {member.name}: not CSV, Parquet or Excel")
        return
    with blaming(str(file)):
        with file.open("rb") as start:
            is_parquet = start.read(4) == b"PAR1"
        if is_parquet:
            yield _parquet_sheet(file)
        elif suffix in _WORKBOOKS:
            yield from _workbook_sheets(file, note)
        else:
            yield text_sheet(str(file), "CSV", partial(_open_text, file, encoding))


def _suffix(file: File) -> str:
    return PurePath(file.name).suffix.lower()


@contextmanager
def _open_text(file: File, encoding: str) -> Iterator[IO[str]]:
    decompress = _DECOMPRESS.get(_suffix(file))
    with file.open("rb") as stream, io.TextIOWrapper(decompress(stream) if decompress else stream, encoding) as text:
        yield text


def _parquet_sheet(file: File) -> Sheet:
    with file.open("rb") as stream:
        metadata = pq.read_metadata(stream)
    header = tuple(metadata.schema.to_arrow_schema().names)

    def batches() -> Iterator[pl.DataFrame]:
        # With a buffer, pages are read as they are needed, however long the row groups are.
        with file.open("rb") as stream:
            parquet = pq.ParquetFile(stream, metadata=metadata, buffer_size=1 << 16)
            for batch in parquet.iter_batches(batch_rows(len(header)), use_threads=False):
                yield pl.DataFrame(batch)

    return Sheet(str(file), "Parquet", header, batches)


def _workbook_sheets(file: File, note: Callable[[str], None]) -> Iterator[Sheet]:
    """As text, since a worksheet has the same titles, units and words among its numbers."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.read_bytes()))
    texts, timed = {}, {}
    for name in workbook.sheet_names:
        cells = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        if rows := [
            [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row] for row in cells
        ]:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(rows)
            texts[name], timed[name] = text.getvalue(), _count_timed(rows)
    for name, count in timed.items():
        if count > _COVER_DATES or 0 < count == max(timed.values()):
            yield text_sheet(f"{file}, sheet {name}", "workbook", partial(io.StringIO, texts[name]))
        else:
            note(f"Left out sheet {name!r}: no column of times")


def _count_timed(rows: list[list[str]]) -> int:
    has_header = any(names_time(cell) for row in rows for cell in row)
    return sum(any(is_stamp(cell) or (has_header and is_day_number(cell)) for cell in row) for row in rows)
