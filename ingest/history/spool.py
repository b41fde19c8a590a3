"""Takes a history's rows in any order and gives them back in time order, in bounded memory.

Each block of rows is sorted and, beyond the first megabytes, kept in a temporary file. Reading merges the parts of the
blocks that fall into one window of time after another. Of rows with one time, the one added first comes first.
"""

import tempfile
import weakref
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MEMORY_BYTES = 16 << 20
_WINDOW_CELLS = 500_000
_MARK_CELLS = 4096


class Block(NamedTuple):
    times: NDArray[np.int64]  # [row]
    sensors: NDArray[np.int32]  # [1, column] from a wide sheet, and [row, 1] from a long one
    values: NDArray[np.float64]  # [row, column]
    anomalous: NDArray[np.bool_]  # [row]

    def take(self, rows: slice | NDArray[Any]) -> "Block":
        sensors = self.sensors if len(self.sensors) == 1 else self.sensors[rows]
        return Block(self.times[rows], sensors, self.values[rows], self.anomalous[rows])


class Spool:
    def __init__(self) -> None:
        self._blocks: list[list[Callable[[], NDArray[Any]]]] = []
        self._spans: list[tuple[int, int]] = []
        self._marks: list[NDArray[np.int64]] = []  # a time for every _MARK_CELLS cells, by which windows are cut
        self._bytes = 0
        self.has_repeated_times = False  # false only when that is certain

    def add(self, block: Block) -> None:
        if not len(block.times):
            return
        steps = np.diff(block.times, prepend=self._spans[-1][1] if self._spans else block.times[0] - 1)
        self.has_repeated_times |= bool((steps <= 0).any())
        if (steps[1:] < 0).any():
            block = block.take(block.times.argsort(kind="stable"))
        self._blocks.append([self._keep(array) for array in block])
        self._spans.append((block.times[0], block.times[-1]))
        self._marks.append(block.times[np.arange(0, block.values.size, _MARK_CELLS) // block.values.shape[1]])

    def windows(self, start: int, end: int) -> Iterator[Iterator[Block]]:
        """For each stretch of time from `start` up to `end`, the blocks' parts in it."""
        cuts = np.unique(np.sort(np.concatenate(self._marks))[:: max(_WINDOW_CELLS // _MARK_CELLS, 1)])
        for first, after in pairwise([start, *cuts[(cuts > start) & (cuts < end)], end]):
            yield self.parts(first, after)

    def parts(self, start: int, end: int) -> Iterator[Block]:
        """Views that hold the temporary file mapped: copy what is needed, and let them go."""
        first, last = self._span_table
        for index in np.flatnonzero((first < end) & (last >= start)):
            block = Block(*(load() for load in self._blocks[index]))
            part = block.take(slice(*block.times.searchsorted([start, end])))
            if len(part.times):
                yield part

    @cached_property
    def _span_table(self) -> NDArray[np.int64]:
        return np.array(self._spans).reshape(-1, 2).T

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="plantwatch-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _keep(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        self._bytes += array.nbytes
        if self._bytes <= _MEMORY_BYTES:
            return lambda: array
        offset = self._file.seek(-self._file.tell() % 8, 1)  # numpy copies what is not aligned
        self._file.write(np.ascontiguousarray(array).data)
        self._file.flush()
        # Mapped anew at each use, since pages that stay mapped count as the process's memory.
        return partial(_map, self._file, array.dtype, offset, array.shape)


def _map(file: IO[bytes], dtype: np.dtype[Any], offset: int, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.asarray(np.memmap(file, dtype, "r", offset, shape))
