"""The stream's names for sensors, to the bundle's."""

import re
from collections.abc import Container, Mapping

from plantwatch.ingest.messages import limits
from plantwatch.ingest.messages.cells import Lookup
from plantwatch.ingest.messages.settings import MessageSettings

UNKNOWN = -1
TAKEN = -2  # another name of the stream has the sensor

_SEPARATOR = re.compile(r"[./\\:=\]]")


class NameRule:
    """Says what each name stands for, whatever other names there are."""

    def __init__(self, settings: MessageSettings, sensors: Container[str]) -> None:
        self._table, self._sensors = settings.names, sensors
        self._in_table = set(settings.names.values())
        self._prefix = settings.resolve().prefix
        self._rewrites = [(re.compile(pattern), replacement) for pattern, replacement in settings.rewrite.items()]

    def apply(self, name: str) -> str | None:
        """None for a name that the settings rule out."""
        if name in self._table:
            return self._table[name]
        if self._prefix is None:
            endings = (name[start:] for start in (0, *(match.end() for match in _SEPARATOR.finditer(name))))
            name = next((ending for ending in endings if ending in self._sensors), name)
        elif name.startswith(self._prefix):
            name = name.removeprefix(self._prefix)
        else:
            return None
        for pattern, replacement in self._rewrites:
            name = pattern.sub(replacement, name)
        return None if name in self._in_table else name


class Names(Lookup):
    """Each name's slot. A sensor stays with the first name that reaches it, so that two are never mixed."""

    def __init__(self, settings: MessageSettings, slots: Mapping[str, int] | None) -> None:
        super().__init__(
            self._next_slot if slots is None else self._find_slot, len(slots or ()) + limits.REMEMBERED_NAMES
        )
        self._slots, self._table = dict(slots or {}), settings.names
        self._rule = NameRule(settings, self._slots)
        self.sources: dict[str, str] = {}  # the stream's name, by the bundle's

    def explain_taken(self, name: str) -> str:
        sensor = self._rule.apply(name) or ""
        return explain_conflict(sensor, self.sources[sensor], name)

    def _find_slot(self, name: str) -> int:
        sensor = self._rule.apply(name)
        if sensor is None or sensor not in self._slots:
            return UNKNOWN
        if name in self._table or (source := self.sources.setdefault(sensor, name)) == name:
            return self._slots[sensor]
        return UNKNOWN if source == sensor else TAKEN

    def _next_slot(self, name: str) -> int:
        if name not in self._slots and len(self._slots) < limits.REMEMBERED_NAMES:
            self._slots[name], self.sources[name] = len(self._slots), name
        return self._slots.get(name, UNKNOWN)


def explain_conflict(sensor: str, first: str, second: str) -> str:
    return f"Both {first!r} and {second!r} would be the sensor {sensor!r}: choose one with `prefix` or --names."
