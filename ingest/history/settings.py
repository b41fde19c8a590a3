"""What a history file cannot say for itself. Each setting settles one ambiguity, and most files need none."""

import codecs
from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import available_timezones

from plantwatch.errors import InputError


@dataclass(frozen=True)
class HistorySettings:
    time_column: str | None = None
    time_format: str | None = None  # as for strptime
    timezone: str | None = None  # of times that name none; UTC if not given
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    name_columns: tuple[str, ...] = ()  # of a long file; several are joined with a slash
    value_column: str | None = None
    label_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    good_quality: tuple[str | int, ...] = ()
    states: dict[str, float] = field(default_factory=dict)  # the site's own words, beside the usual ones
    full_names: bool = False  # keep the folder that all of a wide file's tags are in

    def __post_init__(self) -> None:
        if self.timezone and self.timezone not in available_timezones():
            raise InputError(f"{self.timezone!r} is not a time zone: write it as Europe/Berlin or UTC.")
        try:
            codecs.lookup(self.encoding)
        except LookupError as error:
            raise InputError(f"{self.encoding!r} is not an encoding: write it as cp1252 or utf-16.") from error
