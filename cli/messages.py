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
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.reader(file) if row]
    if any(len(row) != 2 for row in rows):
        raise InputError(f"{path} needs two columns: a sensor's name in the stream, and in the bundle.")
    return dict(rows)
