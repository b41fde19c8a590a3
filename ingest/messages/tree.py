"""A batch of parsed messages, read a whole column at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from plantwatch.ingest.messages.cells import ABSENT, Cells, Column, is_scalar
from plantwatch.ingest.messages.parsing import Node, field_of
from plantwatch.ingest.messages.paths import Path, Step, level_of, parse_path, reaches

Rows = NDArray[np.intp]


class Tree:
    """For each path a list of cells, with UNSET where a message has nothing. Each list is made once, when asked for."""

    def __init__(self, messages: Cells, named_fields: dict[Path, set[str]], kafka: Callable[[Step], Cells]) -> None:
        self._named_fields, self._kafka = named_fields, kafka
        self._cells: dict[Path, Cells] = {(): messages}
        self._groups: dict[Path, Cells] = {}
        self._sizes: dict[Path, Rows] = {}

    def cells(self, path: Path) -> Cells:
        if path not in self._cells:
            self._cells[path] = self._follow(path)
        return self._cells[path]

    def keys(self, path: Path) -> Cells:
        """The names of the fields that a path's last `*` stands for."""
        return list(chain.from_iterable(self._group(path)))

    def owners(self, level: Path, outer: Path) -> Rows:
        """For each entry of a level, the entry of an outer level that holds it. The outermost, (), is the messages."""
        if level == outer:
            return np.arange(len(self.cells(level)))
        if not self.cells(level):
            return np.arange(0)
        if level not in self._sizes:
            groups = self._group(level)
            self._sizes[level] = np.fromiter(map(len, groups), np.intp, len(groups))
        return self.owners(level_of(level[:-1]), outer).repeat(self._sizes[level])

    def _follow(self, path: Path) -> Cells:
        step = path[-1]
        if step is Step.ITEMS:
            return list(chain.from_iterable(self._group(path)))
        if step is Step.FIELDS:
            return list(chain.from_iterable(map(dict.values, self._group(path))))
        if isinstance(step, Step):
            return self._kafka(step)
        parents = self.cells(path[:-1])
        if all_unset(parents):
            return parents
        if path[:-1] in self._named_fields:
            self._group((*path[:-1], Step.FIELDS))  # sets the named fields aside
            return self._cells[path]
        return field_of(parents, step)

    def _group(self, level: Path) -> Cells:
        """The list or dict that each parent has at a `[]` or `*`."""
        if level not in self._groups:
            parents = self.cells(level[:-1])
            if level[-1] is Step.ITEMS:
                self._groups[level] = [] if all_unset(parents) else [_as_items(parent) for parent in parents]
            else:
                objects = self._groups[level] = [parent if type(parent) is dict else {} for parent in parents]
                for key in self._named_fields[level[:-1]]:
                    self._cells[*level[:-1], key] = [fields.pop(key, UNSET) for fields in objects]
        return self._groups[level]


class Entries:
    """The entries of one level, each of which should be a reading."""

    def __init__(self, tree: Tree, level: Path) -> None:
        self._tree, self._level = tree, level
        self.messages = tree.owners(level, ())

    def column(self, texts: Iterable[str], read: Callable[[Cells], Column]) -> Column:
        """For each entry, what `read` makes of the first of the paths for which that is neither ABSENT nor NaN."""
        column = np.full(len(self.messages), ABSENT)
        rows = None  # all of them
        for level, cells in self._sources(texts, keys=False):
            if rows is not None:
                found = read(self._take(level, cells, rows))
                column[rows] = np.where(found == ABSENT, column[rows], found)
            elif level == self._level:
                column = read(cells)
            else:
                column = read(cells)[self._tree.owners(self._level, level)]
            if not len(rows := np.flatnonzero(~(column > ABSENT))):
                break
        return column

    def names(self, texts: Sequence[str]) -> Cells:
        """As `cells` for all entries, and quick where the first path that leads anywhere does for all."""
        level, cells = next(self._sources(texts, keys=True), (None, []))
        if level == self._level and (len(texts) == 1 or all(cells)):
            return cells
        return self.cells(texts, np.arange(len(self.messages)), keys=True)

    def cells(self, texts: Iterable[str], rows: Rows, keys: bool = False) -> Cells:
        """What some entries hold at the first of the paths that leads to a number, a boolean or text."""
        found: Cells = [UNSET] * len(rows)
        for level, cells in self._sources(texts, keys):
            others = self._take(level, cells, rows)
            found = [
                cell if (is_scalar(cell) and cell != "") or other is UNSET or isinstance(other, Node) else other
                for cell, other in zip(found, others, strict=True)
            ]
        return found

    def _sources(self, texts: Iterable[str], keys: bool) -> Iterator[tuple[Path, Cells]]:
        for path in map(parse_path, texts):
            if reaches(path, self._level):
                cells = self._tree.keys(path) if keys and path[-1:] == (Step.FIELDS,) else self._tree.cells(path)
                if not all_unset(cells):
                    yield level_of(path), cells

    def _take(self, level: Path, cells: Cells, rows: Rows) -> Cells:
        return [cells[owner] for owner in self._tree.owners(self._level, level)[rows].tolist()]


def named_fields(paths: list[Path]) -> dict[Path, set[str]]:
    """For each object with a `*`, the keys that paths name in it."""
    objects = {path[:index] for path in paths for index, step in enumerate(path) if step is Step.FIELDS}
    steps = [(path[:index], step) for path in paths for index, step in enumerate(path) if isinstance(step, str)]
    return {parent: {key for own, key in steps if own == parent} for parent in objects}


def _as_items(cell: Any) -> Any:
    return cell if type(cell) is list else (cell,) if isinstance(cell, Node) or type(cell) is dict else ()


def all_unset(cells: list[Any]) -> bool:
    return not cells or (cells[0] is UNSET and cells.count(UNSET) == len(cells))
