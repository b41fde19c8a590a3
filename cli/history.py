"""The options of every command that reads a history."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plantwatch.cli.options import Config, load_settings, progress

if TYPE_CHECKING:
    from plantwatch.ingest.history import History


def _option(flag: str, metavar: str | None, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


@dataclass(frozen=True, kw_only=True)
class HistoryOptions:
    """Beyond the first three, each is a field of HistorySettings."""

    config: Config = None
    start: Annotated[str | None, _option("--from", "TIME", "Leave out readings before this time.")] = None
    until: Annotated[str | None, _option("--until", "TIME", "Leave out readings from this time on.")] = None
    time_column: Annotated[str | None, _option("--time-column", "NAME", "Where several columns hold times.")] = None
    time_format: Annotated[
        str | None, _option("--time-format", "FORMAT", "Such as '%d.%m.%Y %H:%M', or `excel` for day numbers.")
    ] = None
    timezone: Annotated[
        str | None, _option("--timezone", "ZONE", "Of times that name none, such as Europe/Berlin. By default UTC.")
    ] = None
    day_first: Annotated[bool | None, _option("--day-first/--month-first", None, "How to read 01/02/2026.")] = None
    decimal: Annotated[str | None, _option("--decimal", ".|,", "The decimal mark, to read 1.234 by.")] = None
    encoding: Annotated[str | None, _option("--encoding", "NAME", "Such as cp1252. By default UTF-8.")] = None
    name_columns: Annotated[
        list[str] | None, _option("--name-column", "NAME", "The column that names a row's sensor. Repeatable.")
    ] = None
    value_column: Annotated[str | None, _option("--value-column", "NAME", "The column of a long file's values.")] = None
    label_column: Annotated[str | None, _option("--label-column", "NAME", "The column that marks anomalies.")] = None
    ignore_columns: Annotated[
        list[str] | None, _option("--ignore-column", "NAME", "A column to leave out. Repeatable.")
    ] = None
    good_quality: Annotated[
        list[str] | None, _option("--good-quality", "WORD", "A quality that counts as good. Repeatable.")
    ] = None
    interpolate: Annotated[
        bool | None,
        _option("--interpolate/--hold", None, "Whether the file has only the corners of compressed curves."),
    ] = None
    full_names: Annotated[
        bool | None, _option("--full-names", None, "Keep the folder that all of the tags are in.")
    ] = None

    def read(self, path: Path, show_notes: bool = True) -> "History":
        from plantwatch.ingest.history import HistorySettings, read_history

        flags = {name: value for name, value in vars(self).items() if name not in ("config", "start", "until")}
        settings = load_settings(HistorySettings, self.config, "history", **flags)
        bounds = [None if text is None else settings.parse_time(text) for text in (self.start, self.until)]
        with progress.status("Reading"):
            history = read_history(path, settings).between(*bounds)
        for note in history.notes if show_notes else ():
            progress.print(f"note: {note}")
        return history
