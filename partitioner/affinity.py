"""How closely sensors move together, as a sparse graph of nearest neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.stats import rankdata

SAMPLES = 2048  # ticks looked at, however long the history is
STEP = 8  # a change is taken over this many ticks, so that it survives noise and a short lag
NEIGHBOURS = 30
CELL_SIZE = 16  # sensors for each landmark
PROBES = 32  # cells in which a sensor seeks its neighbours
BLOCK = 256  # sensors handled at a time, which bounds the memory


class Profiles(NamedTuple):
    """Centred rows of length one, so that a product of two is a correlation. A constant sensor's rows are zero."""

    levels: NDArray[np.float32]  # [sensor, sample]
    changes: NDArray[np.float32]  # [sensor, sample]; second differences, in which slow cycles all but vanish


def profile_sensors(values: NDArray[np.float64], columns: NDArray[np.intp]) -> Profiles:
    """The profiles of some columns of values [tick, sensor]."""
    step = min(STEP, (len(values) - 1) // 2)
    ticks = np.linspace(2 * step, len(values) - 1, min(SAMPLES, len(values) - 2 * step)).round().astype(np.intp)
    levels, changes = np.empty((2, len(columns), len(ticks)), np.float32)
    for first in range(0, len(columns), BLOCK):
        block = slice(first, first + BLOCK)
        now, before, earlier = (values[np.ix_(ticks - lag, columns[block])].T for lag in (0, step, 2 * step))
        with np.errstate(invalid="ignore", over="ignore"):
            levels[block], changes[block] = _ranks(now), _ranks((now - before) - (before - earlier))
    return Profiles(levels, changes)


def _ranks(series: NDArray[np.float64]) -> NDArray[np.float64]:
    """Ranks rather than values, so that one -9999 weighs no more than any other reading. A gap weighs nothing."""
    known = np.isfinite(series)
    ranks = rankdata(np.where(known, series, np.inf), axis=1)
    centred = np.where(known, ranks - (known.sum(axis=1, keepdims=True) + 1) / 2, 0)
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9))


def neighbour_graph(profiles: Profiles, seed: int) -> csr_array:
    """Symmetric affinities between each sensor and its nearest neighbours, from 0 to 1."""
    count = len(profiles.levels)
    neighbours = np.zeros((count, NEIGHBOURS), np.intp)
    weights = np.zeros((count, NEIGHBOURS))
    for seekers, members in _candidates(profiles.changes, seed):
        levels, changes = (np.abs(view[seekers] @ view[members].T) for view in profiles)
        # Levels count only as far as the changes agree, or a shared daily cycle would join everything.
        # The cube keeps many chance correlations from outweighing a few real ones.
        affinity = (changes * (levels + changes) / 2) ** 3 * (seekers[:, None] != members)
        known = np.hstack([neighbours[seekers], np.broadcast_to(members, affinity.shape)])
        scores = np.hstack([weights[seekers], affinity])
        best = np.argpartition(scores, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
        neighbours[seekers], weights[seekers] = np.take_along_axis(known, best, 1), np.take_along_axis(scores, best, 1)
    rows, ranks = np.nonzero(weights)
    graph = csr_array((weights[rows, ranks], (rows, neighbours[rows, ranks])), (count, count))
    return graph.maximum(graph.T)


def _candidates(changes: NDArray[np.float32], seed: int) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Sensors, and others that may be their neighbours, without comparing all pairs (an inverted-file search).

    Each sensor is a member of the cell of the landmark most like it, and seeks in the cells of the nearest few.
    """
    moving = np.flatnonzero(changes.any(axis=1))
    if not len(moving):
        return
    landmarks = changes[np.random.default_rng(seed).permutation(moving)[::CELL_SIZE]]
    ranked = (np.argsort(-np.abs(changes[block] @ landmarks.T)) for block in _blocks(moving))
    nearest = np.vstack([cells[:, :PROBES].copy() for cells in ranked])
    seekers = csr_array((np.ones(nearest.size), (nearest.ravel(), moving.repeat(nearest.shape[1]))))
    for cell in np.unique(nearest[:, 0]):
        for members in _blocks(moving[nearest[:, 0] == cell]):
            yield seekers[[cell]].indices, members


def _blocks(sensors: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    return np.split(sensors, range(BLOCK, len(sensors), BLOCK))
