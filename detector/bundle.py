"""A trained model as a folder: a JSON manifest and safetensors weights. Loading one runs no code from it."""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import safetensors.numpy
from numpy.typing import NDArray

from plantwatch.detector.downtime import Downtime
from plantwatch.detector.settings import TrainSettings
from plantwatch.errors import InputError
from plantwatch.ingest.grid import Grid
from plantwatch.partitioner.partitions import Partition

FORMAT = 1
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"

Arrays = dict[str, NDArray[Any]]


class Summary(msgspec.Struct, frozen=True):
    """What training saw. Times are epoch milliseconds."""

    first: int
    last: int
    ticks: int
    steps: int
    left_out: tuple[str, ...]  # sensors with no value in the history
    interpolated: bool = False  # the history had only the corners of compressed curves


class Manifest(msgspec.Struct, frozen=True):
    period: int
    partitions: tuple[Partition, ...]
    settings: TrainSettings
    training: Summary


class _Seal(msgspec.Struct):
    """What the manifest file holds beside the manifest."""

    format: int
    id: str = ""


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest: Manifest
    arrays: Arrays  # each with the partition as its first axis

    @cached_property
    def id(self) -> str:
        return _digest(self.manifest, self.arrays)

    @cached_property
    def grid(self) -> Grid:
        sensors = tuple(tuple(partition.sensors) for partition in self.manifest.partitions)
        holds = self.arrays["sensor_hold"], self.arrays["partition_hold"]
        return Grid(self.manifest.period, sensors, *holds, self.manifest.settings.average)

    @cached_property
    def downtime(self) -> Downtime:
        return Downtime(self.manifest.settings.downtime, self.grid.slots())

    @cached_property
    def input_grid(self) -> Grid:
        """Of the ticks that a Monitor takes."""
        return self.grid.sharing(self.downtime.sensors)

    @property
    def warm_up(self) -> int:
        """The ticks before the first score, at the start and after a gap."""
        return self.manifest.settings.warm_up

    @classmethod
    def load(cls, path: Path | str) -> "Bundle":
        path = Path(path)
        if not (path / MANIFEST).is_file():
            raise InputError(f"{path} is not a bundle, as it has no {MANIFEST}: make one with `plantwatch train`.")
        try:
            text = (path / MANIFEST).read_bytes()
            seal = msgspec.json.decode(text, type=_Seal)
            if seal.format != FORMAT:
                raise InputError(
                    f"The bundle {path} has format {seal.format} and this plantwatch reads format {FORMAT}: "
                    "upgrade plantwatch, or train again."
                )
            bundle = cls(msgspec.json.decode(text, type=Manifest), safetensors.numpy.load_file(path / WEIGHTS))
            # Of the manifest as it was written, since a later release adds settings to it.
            written = {name: part for name, part in msgspec.json.decode(text).items() if name not in ("format", "id")}
            if _digest(written, bundle.arrays) != seal.id:
                raise ValueError("its contents do not match its id")
            vars(bundle)["id"] = seal.id
        except (ValueError, msgspec.DecodeError, FileNotFoundError, safetensors.SafetensorError) as error:
            raise InputError(f"The bundle {path} is damaged ({error}): copy it again, or train again.") from error
        return bundle

    def save(self, path: Path | str) -> None:
        """Write the folder beside its place and rename it, so that a reader never sees a part of it."""
        path = Path(path).resolve()
        check_replaceable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        document = msgspec.to_builtins(_Seal(FORMAT, _digest(self.manifest, self.arrays))) | msgspec.to_builtins(
            self.manifest
        )
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            _write(new / WEIGHTS, safetensors.numpy.save(self.arrays))
            _write(new / MANIFEST, msgspec.json.format(msgspec.json.encode(document)) + b"\n")
            try:
                if path.exists():
                    path.rename(old)
                new.rename(path)
            finally:
                if old.exists() and not path.exists():
                    old.rename(path)


def check_replaceable(path: Path) -> None:
    """Refuse a path that holds anything but a bundle."""
    if not path.exists():
        return
    if not path.is_dir() or {file.name for file in path.iterdir()} not in (set(), {MANIFEST, WEIGHTS}):
        raise InputError(f"{path} exists and is not just a bundle, so it will not be replaced: choose another --out.")


def _digest(manifest: object, arrays: Arrays) -> str:
    digest = hashlib.sha256(msgspec.json.encode(manifest))
    for name, array in sorted(arrays.items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:8]


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
