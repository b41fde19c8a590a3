"""The [messages] section of the settings file."""

import math
import re
from dataclasses import replace
from typing import Any

import msgspec

from plantwatch.errors import InputError
from plantwatch.ingest.messages.formats import PRESETS, ROLES, Format, Good
from plantwatch.ingest.messages.paths import Step

Paths = str | tuple[str, ...] | None


class MessageSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Plain data, as it travels to Flink's workers. None leaves a setting to the format."""

    format: str = "native"
    name: Paths = None
    value: Paths = None
    time: Paths = None
    quality: Paths = None
    type: Paths = None
    scope: Paths = None
    good: Good | None = None
    states: dict[str, float] = {}
    names: dict[str, str] = {}  # the bundle's name, by the stream's
    prefix: str | None = None
    rewrite: dict[str, str] = {}  # replacements, by regular expression

    def __post_init__(self) -> None:
        if self.format not in (*PRESETS, "custom"):
            raise InputError(f"{self.format!r} is not a message format: choose {', '.join(PRESETS)} or custom.")
        self.resolve().check()
        if not all(map(math.isfinite, self.states.values())):
            raise InputError("Each of `states` must be a finite number.")
        for pattern, replacement in self.rewrite.items():
            try:
                re.sub(pattern, replacement, "")
            except (re.error, IndexError) as error:
                raise InputError(f"`rewrite` cannot replace {pattern!r} with {replacement!r}: {error}.") from error

    @property
    def needs_keys(self) -> bool:
        return (Step.KEY,) in self.resolve().paths()

    def resolve(self) -> Format:
        """The preset, with what these settings change in it."""
        given: dict[str, Any] = {role: getattr(self, role) for role in ROLES}
        given = {role: (paths,) if isinstance(paths, str) else paths for role, paths in given.items()}
        given |= {"good": self.good, "prefix": "" if self.rewrite and self.prefix is None else self.prefix}
        preset = PRESETS.get(self.format, Format())
        return replace(preset, **{field: value for field, value in given.items() if value is not None})
