"""Multi-scale spectral clustering: cut a graph at its weakest place, and its parts again."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, tril
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

Part = NDArray[np.intp]  # rows of the graph

WEAK = 0.05  # a part is weakly connected to another if less than this share of its affinity leads there


def split_spectrally(graph: csr_array, part: Part, max_size: int, seed: int) -> list[Part]:
    """Pieces of `part`, none of them larger than `max_size` or only weakly connected within."""
    done, waiting = [], [part]
    while waiting:
        part = waiting.pop()
        inner = graph[part][:, part]
        count, labels = connected_components(inner, directed=False)
        if count > 1:
            waiting += [part[piece] for piece in group_by(labels)]
        elif len(part) <= 2:
            done.append(part)
        else:
            sides, conductance = _weakest_cut(inner, seed)
            if len(part) > max_size or conductance < WEAK:
                waiting += [part[side] for side in sides]
            else:
                done.append(part)
    return done


def group_by(labels: NDArray[np.intp]) -> list[Part]:
    """The indices that carry each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _weakest_cut(graph: csr_array, seed: int) -> tuple[list[Part], float]:
    """Order a connected graph by its Fiedler vector, and cut it where the conductance is lowest."""
    degrees = graph.sum(axis=1)
    scale = diags_array(degrees**-0.5)
    _, vectors = eigsh(scale @ graph @ scale, k=2, which="LA", tol=1e-4, rng=seed)
    order = np.argsort(scale @ vectors[:, 0], kind="stable")
    volume = np.cumsum(degrees[order])[:-1]
    inside = 2 * np.cumsum(tril(graph[order][:, order]).sum(axis=1))[:-1]
    conductance = (volume - inside) / np.minimum(volume, np.cumsum(degrees[order[::-1]])[-2::-1])
    cut = int(conductance.argmin())
    return np.split(order, [cut + 1]), float(conductance[cut])
