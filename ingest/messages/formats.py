"""Message formats as data: where the parts of a reading are."""

from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Literal

from plantwatch.errors import InputError
from plantwatch.ingest.messages.paths import Path, Step, level_of, parse_path, reaches

Good = Literal["opcua"] | tuple[bool | int | str, ...]
ROLES = ("time", "name", "value", "quality", "type", "scope")


@dataclass(frozen=True)
class Format:
    """Of a role's paths the first that a message has counts, but all of `scope` do."""

    name: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    time: tuple[str, ...] = ("$arrival",)
    quality: tuple[str, ...] = ()
    type: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    good: Good = ()
    prefix: str | None = None  # None has it found out
    omits_null: bool = False  # an entry without a value is a missing reading, and no fault
    kind: tuple[str, ...] = ()  # where a message may say that it is one of `heartbeats`
    heartbeats: tuple[str, ...] = ()
    sender: tuple[str, ...] = ()  # the scope that would tell two sensors of one name apart

    def paths(self) -> list[Path]:
        return [parse_path(text) for role in (*ROLES, "kind") for text in getattr(self, role)]

    def levels(self) -> list[Path]:
        """The places where a message may hold its entries, one for each reading."""
        return list(dict.fromkeys(level_of(parse_path(text)) for text in self.value))

    def check(self) -> None:
        if not (self.name and self.value and self.time):
            raise InputError("A custom format needs the paths `name` and `value` under [messages] in --config.")
        if self.quality and not self.good:
            raise InputError(
                '`quality` needs `good`, as 0 is good to some and bad to others: list them, or say "opcua".'
            )
        if self.good and not self.quality:
            raise InputError("`good` needs `quality`, the path to a reading's quality, which this format lacks.")
        paths, levels = self.paths(), self.levels()
        if any(reaches(outer, inner) for outer, inner in permutations(levels, 2)):
            raise InputError(f"One of the `value` paths {list(self.value)} is in a list that another is not: drop one.")
        lists = {path[:index] for path in paths for index, step in enumerate(path) if step is Step.ITEMS}
        for role in ROLES:
            for text in getattr(self, role):
                path = parse_path(text)
                skips_list = any(path[:index] in lists and isinstance(step, str) for index, step in enumerate(path))
                if skips_list or not any(reaches(path, level) for level in levels):
                    raise InputError(f"The {role} path `{text}` must go through the `[]` and `*` of `{self.value[0]}`.")


def _under(parents: tuple[str, ...], *children: str) -> tuple[str, ...]:
    return tuple(f"{parent}.{child}".strip(".") for child, parent in product(children, parents))


_METRIC = ("", "metrics[]")
_TELEGRAF = Format(
    name=_under(_METRIC, "fields.*"),
    value=_under(_METRIC, "fields.*"),
    time=_under(_METRIC[::-1], "timestamp"),
    sender=_under(_METRIC, "name", "tags"),
)

_DATA_SET = ("[].Messages[]", "[]")  # with the network message's header, and without
_FIELD = _under(_DATA_SET, "Payload.*")
_STATUS = ("Status", "Status.Code", "Status.Symbol", "StatusCode", "StatusCode.Code", "StatusCode.Symbol")

_KINDS = ("float", "double", "int", "long", "boolean", "string")
_TYPED_VALUES = [kind + ending for ending in ("_value", "Value") for kind in _KINDS]  # as Protobuf names them

_PLC4X_TAGS = _under(("payload", ""), "tags.*", "fields.*")

PRESETS = {
    "native": Format(name=("name",), value=("value",), time=("timestamp",), prefix="", sender=("location",)),
    "telegraf": _TELEGRAF,
    "telegraf-batch": _TELEGRAF,
    "telegraf-opcua": replace(
        _TELEGRAF, quality=_under(_METRIC, "fields.Quality"), type=_under(_METRIC, "fields.DataType"), good="opcua"
    ),
    "kepware": Format(
        name=("values[].id",),
        value=("values[].v",),
        time=("values[].t", "timestamp"),
        quality=("values[].q",),
        good=(True, 192, "good"),
    ),
    "opcua-pubsub": Format(
        name=_FIELD,
        value=_under(_FIELD, "Value", "Value.Body", "Body", ""),
        time=(*_under(_FIELD, "SourceTimestamp", "ServerTimestamp"), *_under(_DATA_SET, "Timestamp"), "$arrival"),
        quality=_under(_FIELD, *_STATUS) + _under(_DATA_SET, *_STATUS[:3]),
        type=_under(_FIELD, "Type"),
        good="opcua",
        omits_null=True,
        kind=_under(_DATA_SET, "MessageType"),
        heartbeats=("ua-keepalive", "ua-metadata", "ua-status", "ua-connection", "ua-application", "ua-endpoints"),
        sender=("[].PublisherId", *_under(_DATA_SET, "DataSetWriterId")),
    ),
    "opc-publisher": Format(
        name=("[].DisplayName", "[].NodeId"),
        value=("[].Value.Value", "[].Value.Value.Body", "[].Value"),
        time=("[].Value.SourceTimestamp", "[].Value.ServerTimestamp", "$arrival"),
        quality=_under(("[].Value",), *_STATUS),
        good="opcua",
        omits_null=True,
        sender=("[].EndpointUrl", "[].NodeId"),
    ),
    "sparkplug": Format(
        name=("metrics[].name",),
        value=_under(("metrics[]",), "value", *_TYPED_VALUES),
        time=("metrics[].timestamp", "timestamp"),
        quality=("metrics[].properties.Quality.value",),
        type=("metrics[].dataType", "metrics[].datatype"),
        good=(192,),
        omits_null=True,
        sender=("$key",),
    ),
    "plc4x": Format(name=_PLC4X_TAGS, value=_PLC4X_TAGS, time=("payload.timestamp", "timestamp"), sender=("$key",)),
}
