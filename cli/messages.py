"""The options that say how to read a topic's messages."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.options import load_settings
from plantwatch.errors import InputError

if TYPE_CHECKING:
    from plantwatch.ingest.messages import MessageSettings

Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="The messages' format: native (the default), telegraf, telegraf-batch, telegraf-opcua, kepware, "
        "opcua-pubsub, opc-publisher, sparkplug, plc4x, or custom with paths in --config.",
    ),
]
Names = Annotated[
    Path | None,
    typer.Option(
        "--names", metavar="FILE", help="A CSV file of two columns: a sensor's name in the stream, and in the bundle."
    ),
]


def message_settings(config: Path | None, format: str | None = None, names: Path | None = None) -> "MessageSettings":
    """The [messages] section of the settings file, overridden by the flags that were given."""
    from plantwatch.ingest.messages import MessageSettings

    return load_settings(MessageSettings, config, "messages", format=format, names=names and _read_names(names))


def _read_names(path: Path) -> dict[str, str]:
    """A header does no harm, as it names no sensor."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
        splits = [_split(lines, separator) for separator in ",\t;"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8: {error}.") from error
    rows = max(splits, key=lambda split: sum(len(row) == 2 for row in split.values()))
    table: dict[str, str] = {}
    for number, row in rows.items():
        if len(row) != 2 or not all(row):
            raise InputError(f"Line {number} of {path} needs two names: the stream's, and then the bundle's.")
        if table.setdefault(row[0], row[1]) != row[1]:
            raise InputError(f"Line {number} of {path} gives {row[0]!r} a second name: keep one.")
    if not table:
        raise InputError(f"{path} is empty: write a line for each sensor, with the stream's name and the bundle's.")
    return table


def _split(lines: list[str], separator: str) -> dict[int, list[str]]:
    rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return {number: row for number, row in enumerate(rows, 1) if any(row)}
