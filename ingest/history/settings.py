"""What a history file cannot say for itself. Each setting settles one ambiguity, and most files need none."""

from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec

from plantwatch.errors import InputError
from plantwatch.ingest.times import parse_time


class HistorySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    time_column: str | None = None
    time_format: str | None = None  # as for strptime, or "excel"
    timezone: str | None = None  # of times that name none; UTC if not given
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    name_columns: tuple[str, ...] = ()  # of a long file; several are joined with a slash
    value_column: str | None = None
    label_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    good_quality: tuple[str | int, ...] = ()
    states: dict[str, float] = {}  # the site's own words, beside the usual ones
    interpolate: bool | None = None  # the file has only the corners that swinging-door compression kept
    full_names: bool = False  # keep the folder that all of a wide file's tags are in

    def __post_init__(self) -> None:
        if self.timezone and self.timezone not in available_timezones():
            raise InputError(f"{self.timezone!r} is not a time zone: write it as Europe/Berlin or UTC.")
        try:
            "".encode(self.encoding)
        except LookupError as error:
            raise InputError(f"{self.encoding!r} is not an encoding: write it as cp1252 or utf-16.") from error

    def parse_time(self, text: str) -> int:
        """A time that the user gives beside the file, and so on the file's clock unless it names a zone."""
        time = parse_time(text)
        if self.timezone and "-" in text and not (moment := datetime.fromisoformat(text.strip())).tzinfo:
            return round(1000 * moment.replace(tzinfo=ZoneInfo(self.timezone)).timestamp())
        return time
