"""A batch of Kafka messages to readings: the one decoder for every format."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from plantwatch.ingest.messages import limits
from plantwatch.ingest.messages.cells import (
    ABSENT,
    STATUS_TYPE,
    UNREADABLE,
    Cells,
    Column,
    Values,
    as_text,
    is_scalar,
    quality_lookup,
    read_times,
    signed,
    type_lookup,
)
from plantwatch.ingest.messages.names import TAKEN, UNKNOWN, Names
from plantwatch.ingest.messages.parsing import Parser, Payloads, as_list, without
from plantwatch.ingest.messages.paths import Step, level_of, parse_path
from plantwatch.ingest.messages.settings import MessageSettings
from plantwatch.ingest.messages.tree import Entries, Rows, Tree, all_unset, named_fields
from plantwatch.ingest.readings import Readings, make_readings


class Decoded(NamedTuple):
    """Each message has readings, is rejected, names only unknown sensors, or is a heartbeat."""

    readings: Readings  # in message order
    positions: NDArray[np.intp]  # of each reading's message in the batch
    rejected: dict[int, str]  # the reason, by position. A message's good entries are readings all the same
    unknown: int  # readings of sensors outside the bundle
    unknown_names: list[str]  # the first few of them


class MessageDecoder:
    def __init__(self, settings: MessageSettings, slots: Mapping[str, int] | None) -> None:
        """`slots` gives the index of each of the bundle's sensors. Without it, every name is a sensor as it stands."""
        self._format = settings.resolve()
        self._levels, self._named_fields = self._format.levels(), named_fields(self._format.paths())
        self._parser = Parser(self._format)
        self._names = Names(settings, slots)
        self._values, self._types = Values(settings.states), type_lookup()
        self._qualities = quality_lookup(self._format.good)

    @property
    def sources(self) -> Mapping[str, str]:
        """The name that each sensor has had in the stream so far, unless the table gave it. In order of first sight."""
        return self._names.sources

    def decode(self, payloads: Payloads, arrivals: NDArray[np.int64], keys: Payloads | None = None) -> Decoded:
        """Never raises. `arrivals` are the Kafka timestamps."""
        messages, positions, rejected = self._parser.parse(payloads)

        def from_kafka(step: Step) -> Cells:
            if step is Step.ARRIVAL:
                return list(arrivals[positions].tolist())
            given = [None] * len(payloads) if keys is None else as_list(keys)
            # Kafka Connect's JSON converter puts a key in quotes.
            return [given[at].decode(errors="replace").strip('"') if given[at] else UNSET for at in positions.tolist()]

        tree = Tree(messages, self._named_fields, from_kafka)
        levels = [Entries(tree, level) for level in self._levels]
        sizes = np.sum([np.bincount(entries.messages, minlength=len(messages)) for entries in levels], axis=0)
        crowded = sizes > limits.READINGS_IN_MESSAGE
        if crowded.any():
            reason = f"The message holds more than {limits.READINGS_IN_MESSAGE:,} readings."
            reasons = dict.fromkeys(positions[crowded].tolist(), reason)
            decoded = self.decode(without(payloads, list(reasons)), arrivals, keys)
            return decoded._replace(rejected=decoded.rejected | reasons)
        if not sizes.all():
            reason = f"The message has nothing at `{self._format.value[0]}`: check --format."
            rejected |= dict.fromkeys(positions[(sizes == 0) & ~self._heartbeats(tree)].tolist(), reason)
        parts = [self._read(entries, positions[entries.messages]) for entries in levels if len(entries.messages)]
        return _join(parts, rejected)

    def _read(self, entries: Entries, positions: Rows) -> Decoded:
        names = self._full_names(entries)
        slots = self._names.read(names)
        times = entries.column(self._format.time, read_times)
        values = self._read_values(entries)
        usable = (slots >= 0) & np.isfinite(slots) & np.isfinite(times) & ~np.isinf(values)
        if usable.all():
            return Decoded(make_readings(slots, times, values), positions, {}, 0, [])

        foreign = (slots == UNKNOWN) & (values != ABSENT)  # with no value at all, the format is more likely wrong
        unknown, faulty = np.flatnonzero(foreign), np.flatnonzero(~usable & ~foreign)
        faulty = faulty[np.diff(positions[faulty], prepend=-1) != 0]  # one reason for a message will do
        verdicts = (column[faulty].tolist() for column in (slots, times, values))
        cells = (entries.cells(paths, faulty) for paths in (self._format.time, self._format.value))
        reasons = map(self._explain, *verdicts, [names[row] for row in faulty.tolist()], *cells)
        return Decoded(
            make_readings(slots[usable], times[usable], values[usable]),
            positions[usable],
            dict(zip(positions[faulty].tolist(), reasons, strict=True)),
            len(unknown),
            [as_text(names[row]) for row in unknown[: 10 * limits.REPORTED_NAMES].tolist()],
        )

    def _full_names(self, entries: Entries) -> Cells:
        names = entries.names(self._format.name)
        for path in reversed(self._format.scope):
            names = list(map(_qualify, entries.names([path]), names))
        return names

    def _read_values(self, entries: Entries) -> Column:
        values = entries.column(self._format.value, self._values.read)
        if self._format.omits_null:
            values[values == ABSENT] = np.nan
        if self._format.type:
            ceilings = entries.column(self._format.type, self._types.read)
            values[ceilings == STATUS_TYPE] = np.nan
            if len(rows := np.flatnonzero((ceilings > 0) & (values >= ceilings) & (values < UNREADABLE))):
                values[rows] = list(map(signed, entries.cells(self._format.value, rows), map(int, ceilings[rows])))
        if self._format.quality:
            good = entries.column(self._format.quality, self._qualities.read)
            values[(good == 0) | (good == UNREADABLE)] = np.nan
        return values

    def _heartbeats(self, tree: Tree) -> NDArray[np.bool_]:
        """The messages that have no readings by design: they say so, or their place for readings is empty."""
        found = np.zeros(len(tree.cells(())), bool)
        signs: list[tuple[Any, Any]] = [(parse_path(text), self._format.heartbeats) for text in self._format.kind]
        signs += [(level[:-1], ([], {})) for level in self._levels if not self._named_fields.get(level[:-1])]
        for path, wanted in signs:
            if not all_unset(cells := tree.cells(path)):
                found[tree.owners(level_of(path), ())[[cell in wanted for cell in cells]]] = True
        return found

    def _explain(self, slot: float, time: float, value: float, name: Any, stamp: Any, cell: Any) -> str:
        if slot == ABSENT:
            return f"A reading has no name at `{self._format.name[0]}`: check --format, and that it is no mere alias."
        if slot == UNREADABLE:
            return f"The name {_quote(name)} is not text of at most {limits.NAME_LENGTH} characters."
        name = as_text(name)
        if slot == TAKEN:
            return self._names.explain_taken(name)
        if value == ABSENT:
            return f"{name!r} has no value at `{self._format.value[0]}`: check --format."
        if time == ABSENT:
            return f"{name!r} has no time at `{self._format.time[0]}`."
        if time == UNREADABLE:
            return f"The timestamp {_quote(stamp)} of {name!r} is not a time in ISO 8601, or an epoch time after 1973."
        return f"The value {_quote(cell)} of {name!r} is not a number that its type can hold, or a known state."


def _qualify(scope: Any, name: Any) -> Any:
    """The name after its scope. An object, such as Telegraf's tags, gives its values in the order of its keys."""
    if not is_scalar(name) or name == "":
        return name
    parts = [scope[key] for key in sorted(scope)] if type(scope) is dict else [scope]
    return ".".join(as_text(part) for part in (*parts, name) if is_scalar(part))


def _quote(cell: Any) -> str:
    if type(cell) is str:
        return repr(cell[:50])
    if type(cell) is float:
        return f"{cell:.15g}"
    return str(cell)[:50].lower() if is_scalar(cell) else "[...]" if type(cell) is list else "{...}"


def _join(parts: list[Decoded], rejected: dict[int, str]) -> Decoded:
    """One result from those of a format's levels."""
    readings, positions = parts[0][:2] if parts else (make_readings([], [], []), np.arange(0))
    if len(parts) > 1:
        positions = np.concatenate([part.positions for part in parts])
        order = positions.argsort(kind="stable")
        readings, positions = np.concatenate([part.readings for part in parts])[order], positions[order]
    for part in parts:
        rejected |= part.rejected
    names = list(dict.fromkeys(name for part in parts for name in part.unknown_names))[: limits.REPORTED_NAMES]
    return Decoded(readings, positions, dict(sorted(rejected.items())), sum(part.unknown for part in parts), names)
