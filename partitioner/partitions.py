"""A partition, and the file that lists a plant's partitions for people to read and edit."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from plantwatch.errors import InputError

VERSION = 1


class Partition(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Sensors that one network models together."""

    name: str
    sensors: tuple[str, ...]
    location: str | None = None


class _Header(msgspec.Struct):
    version: int


class _File(_Header, forbid_unknown_fields=True):
    partitions: tuple[Partition, ...]


def read_partitions(path: Path) -> tuple[Partition, ...]:
    try:
        text = path.read_text("utf-8-sig")
        # The version comes first, because a newer file may differ in any other way.
        if (version := msgspec.json.decode(text, type=_Header).version) > VERSION:
            raise InputError(f"{path} has format version {version}, newer than {VERSION}: upgrade plantwatch.")
        partitions = msgspec.json.decode(text, type=_File).partitions
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not a partitions file ({error}): correct it, or write it again with `plantwatch partition`."
        ) from error
    _check(partitions, path)
    return partitions


def write_partitions(partitions: Sequence[Partition], path: Path) -> None:
    _check(partitions, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.format(msgspec.json.encode(_File(VERSION, tuple(partitions)))) + b"\n")


def _check(partitions: Sequence[Partition], path: Path) -> None:
    if not partitions:
        raise InputError(f"{path} lists no partitions: add one with a name and its sensors.")
    names: set[str] = set()
    homes: dict[str, str] = {}
    for partition in partitions:
        name = partition.name
        if not name.strip():
            raise InputError(f"{path} has a partition with an empty name: give it one.")
        if name in names:
            raise InputError(f"{path} has two partitions named `{name}`: rename one.")
        if not partition.sensors:
            raise InputError(f"{path} lists no sensors in `{name}`: add some, or remove the partition.")
        names.add(name)
        for sensor in partition.sensors:
            if sensor in homes:
                raise InputError(f"{path} lists `{sensor}` twice, in `{homes[sensor]}` and in `{name}`: keep one.")
            homes[sensor] = name
