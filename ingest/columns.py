"""A [tick, sensor] array that may be larger than memory. Each sensor's column lies in one piece."""

import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_MEMORY_CELLS = 4 << 20  # a larger array is kept in a temporary file, and is worked on in parts of this size
_LEAST_ROWS = 256  # that are written at once, or the writes would be far smaller than a page


def stack_rows(runs: Iterable[Values], most_rows: int, width: int) -> Values:
    """The `runs` of rows, one below the other."""
    if most_rows * width <= _MEMORY_CELLS:
        return np.asfortranarray(np.concatenate([np.empty((0, width)), *runs]))
    with tempfile.TemporaryFile(prefix="plantwatch-") as file:
        rows = 0
        for tile in _tiles(runs, max(_MEMORY_CELLS // width, _LEAST_ROWS), width):
            for column, values in enumerate(tile):
                file.seek(8 * (column * most_rows + rows))
                file.write(values.data)
            rows += tile.shape[1]
        file.flush()
        os.truncate(file.fileno(), 8 * width * most_rows)
        mapping = mmap.mmap(file.fileno(), 0)
    array = _Mapped((rows, width), np.float64, mapping, strides=(8, 8 * most_rows))
    array.mapping = mapping
    return array


def each_column(values: Values) -> Iterator[Values]:
    """Views, so writing to one changes `values`."""
    step = max(_MEMORY_CELLS // max(len(values), 1), 1)
    for first in range(0, values.shape[1], step):
        yield from values[:, first : first + step].T


def take_columns(values: Values, columns: NDArray[np.intp]) -> Values:
    step = max(_MEMORY_CELLS // len(columns), _LEAST_ROWS)
    runs = (values[first : first + step, columns] for first in range(0, len(values), step))
    return stack_rows(runs, len(values), len(columns))


def _tiles(runs: Iterable[Values], length: int, width: int) -> Iterator[Values]:
    """The same rows as [sensor, tick] tiles of `length` ticks. Each overwrites the one before."""
    tile, filled = np.empty((width, length)), 0
    for run in runs:
        for part in np.split(run, range(length - filled, len(run), length)):
            tile[:, filled : filled + len(part)] = part.T
            filled = (filled + len(part)) % length
            if len(part) and not filled:
                yield tile
    yield tile[:, :filled]


class _Mapped(np.ndarray[Any, np.dtype[np.float64]]):
    """Lets go of its pages at each lookup, since pages that stay mapped count as the process's memory."""

    mapping: mmap.mmap | None = None

    def __getitem__(self, key: Any) -> Any:
        found = np.asarray(self)[key]
        if self.mapping:
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return found
