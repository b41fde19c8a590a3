"""Paths that say where in a JSON message something is, such as `values[].id` or `fields.*`."""

import re
from enum import Enum
from functools import lru_cache

from plantwatch.errors import InputError


class Step(Enum):
    """What a path holds besides objects' keys."""

    ITEMS = "[]"  # each item of a list, or the one object in its place
    FIELDS = "*"  # each field of an object that no other path names
    KEY = "$key"  # these two are Kafka's, and whole paths
    ARRIVAL = "$arrival"


Path = tuple[str | Step, ...]

_PART = r'(?:[^.\[\]"\\\x00-\x1f]+|"[^"\\\x00-\x1f]+")'
_PATH = re.compile(rf"(?:\[\]\.)?{_PART}(?:\[\])?(?:\.{_PART}(?:\[\])?){{0,15}}")
_STEPS = {step.value: step for step in Step}


@lru_cache(1024)
def parse_path(text: str) -> Path:
    if text == "$":
        return ()  # the whole message
    if _PATH.fullmatch(text):
        path = tuple(_STEPS.get(part) or part.strip('"') for part in re.findall(rf"{_PART}|\[\]", text))
        if len(path) == 1 or not {Step.KEY, Step.ARRIVAL} & set(path):
            return path
    raise InputError(f'{text!r} is not a path: write it as `data.value`, `values[].v`, `fields.*` or `tags."a.b"`.')


def level_of(path: Path) -> Path:
    """The path up to its last `[]` or `*`. Paths of one level lead to equally many things."""
    while path and path[-1] not in (Step.ITEMS, Step.FIELDS):
        path = path[:-1]
    return path


def reaches(path: Path, level: Path) -> bool:
    """Whether the path leads to one thing for each entry of the level."""
    own = level_of(path)
    return level[: len(own)] == own
