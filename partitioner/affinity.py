"""How closely sensors move together, as a sparse graph of nearest neighbours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.stats import rankdata

SAMPLES = 2048  # ticks looked at, however long the history is
STEP = 4  # a change is taken over this many ticks, so that it survives noise and a short lag
NEIGHBOURS = 30
BLOCK = 256  # sensors handled at a time, which bounds the memory


class Profiles(NamedTuple):
    """Centred rows of length one, so that a product of two is a correlation. A constant sensor's rows are zero."""

    levels: NDArray[np.float32]  # [sensor, sample]
    changes: NDArray[np.float32]  # [sensor, sample]


def profile_sensors(values: NDArray[np.float64], columns: NDArray[np.intp]) -> Profiles:
    """The profiles of some columns of values [tick, sensor]."""
    step = min(STEP, len(values) - 1)
    ticks = np.linspace(step, len(values) - 1, min(SAMPLES, len(values) - step)).round().astype(np.intp)
    levels, changes = np.empty((2, len(columns), len(ticks)), np.float32)
    for first in range(0, len(columns), BLOCK):
        block = slice(first, first + BLOCK)
        now, before = (values[np.ix_(rows, columns[block])].T for rows in (ticks, ticks - step))
        with np.errstate(invalid="ignore", over="ignore"):
            levels[block], changes[block] = _ranks(now), _ranks(now - before)
    return Profiles(levels, changes)


def _ranks(series: NDArray[np.float64]) -> NDArray[np.float64]:
    """Ranks rather than values, so that one -9999 weighs no more than any other reading. A gap weighs nothing."""
    known = np.isfinite(series)
    ranks = rankdata(np.where(known, series, np.inf), axis=1)
    centred = np.where(known, ranks - (known.sum(axis=1, keepdims=True) + 1) / 2, 0)
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9))


def neighbour_graph(profiles: Profiles) -> csr_array:
    """Symmetric affinities between each sensor and its nearest neighbours, from 0 to 1."""
    count = len(profiles.levels)
    keep = min(NEIGHBOURS, count - 1)
    neighbours = np.empty((count, keep), np.intp)
    weights = np.empty((count, keep))
    for first in range(0, count, BLOCK):
        block = slice(first, first + BLOCK)
        levels, changes = (np.abs(view[block] @ view.T) for view in profiles)
        # Levels count only as far as the changes agree, or a shared daily cycle would join everything.
        affinity = changes * (levels + changes) / 2
        np.fill_diagonal(affinity[:, block], 0)
        neighbours[block] = np.argpartition(affinity, -keep, axis=1)[:, -keep:]
        weights[block] = np.take_along_axis(affinity, neighbours[block], axis=1)
    graph = csr_array((weights.ravel(), (np.repeat(np.arange(count), keep), neighbours.ravel())), (count, count))
    return graph.maximum(graph.T)
