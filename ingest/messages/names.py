"""The stream's names for sensors, to the bundle's."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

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
    """Each name's slot. A sensor has one name at a time: its own once that has come, and else the first to reach it."""

    def __init__(self, settings: MessageSettings, slots: Mapping[str, int] | None) -> None:
        super().__init__(
            self._next_slot if slots is None else self._find_slot, len(slots or ()) + limits.REMEMBERED_NAMES
        )
        self._slots, self._table = dict(slots or {}), settings.names
        self._rule = NameRule(settings, self._slots)
        self.sources: dict[str, str] = {}  # the stream's name, by the bundle's
        self._displaced: set[str] = set()  # sensors that had readings under another name before their own came

    def explain_taken(self, name: str) -> str:
        sensor = self._rule.apply(name) or ""
        return _explain_conflict(sensor, self.sources[sensor], name)

    def _find_slot(self, name: str) -> int:
        sensor = self._rule.apply(name)
        if sensor is None or sensor not in self._slots:
            return UNKNOWN
        if name in self._table or (source := self.sources.setdefault(sensor, name)) == name:
            return self._slots[sensor]
        if name == sensor:
            self.sources[sensor], self._known[source] = name, TAKEN
            self._displaced.add(sensor)
            return self._slots[sensor]
        return UNKNOWN if source == sensor and sensor not in self._displaced else TAKEN

    def _next_slot(self, name: str) -> int:
        if name not in self._slots and len(self._slots) < limits.REMEMBERED_NAMES:
            self._slots[name], self.sources[name] = len(self._slots), name
        return self._slots.get(name, UNKNOWN)


class Matches(NamedTuple):
    sensors: dict[str, str]  # what each of the stream's names stands for. Itself, if for nothing else
    conflicts: list[str]
    settings: MessageSettings  # with each match that was found out in its table


def match_names(settings: MessageSettings, names: Sequence[str], sensors: Collection[str]) -> Matches:
    """Settles the names of a sample at once. A worker sees only its share of a topic, and so might miss a conflict."""
    known = set(sensors)
    rule = NameRule(settings, known)
    matched = {name: rule.apply(name) or name for name in names}
    rivals = defaultdict(list)
    for name in names:
        if name not in settings.names and rule.apply(name) in known:
            rivals[matched[name]].append(name)
    table, conflicts = {}, []
    for sensor, own in rivals.items():
        winner = sensor if sensor in own else own[0]
        if own != [sensor]:
            table[winner] = sensor
        if len(own) > 1 and winner != sensor:
            conflicts.append(_explain_conflict(sensor, *sorted(own)[:2]))
        matched |= {name: name for name in own if name != winner}
    # A name that the settings rule out must not pass for the sensor that it happens to spell.
    matched |= {name: f"{name} (left out)" for name in names if name in known and rule.apply(name) is None}
    return Matches(matched, conflicts, replace(settings, names=settings.names | table))


def _explain_conflict(sensor: str, first: str, second: str) -> str:
    return f"Both {first!r} and {second!r} would be the sensor {sensor!r}: choose one with `prefix` or --names."
