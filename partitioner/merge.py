"""Put back together what splitting left too small."""

import heapq

import numpy as np
from scipy.sparse import csr_array

from plantwatch.partitioner.spectral import WEAK, Part


def is_scrap(size: int, max_size: int) -> bool:
    """Every partition is padded to the widest, so one this small would cost mostly padding."""
    return size < max(2, max_size // 8)


def merge_parts(graph: csr_array, parts: list[Part], max_size: int) -> list[Part]:
    """Join each part, smallest first, to the closest that has room, if it is a scrap or the two are well connected."""
    members = dict(enumerate(parts))
    owner = np.empty(graph.shape[0], np.intp)
    for label, part in members.items():
        owner[part] = label
    strays = []
    queue = sorted((len(part), label) for label, part in members.items())
    while queue:
        size, label = heapq.heappop(queue)
        if len(members.get(label, ())) != size:
            continue  # it has merged since it was queued
        edges = graph[members[label]]
        others, which = np.unique(owner[edges.indices], return_inverse=True)
        links = {
            int(other): weight
            for other, weight in zip(others, np.bincount(which, edges.data), strict=True)
            if other != label and other in members and size + len(members[other]) <= max_size
        }
        closest = max(links, key=links.__getitem__, default=None)
        if closest is not None and (is_scrap(size, max_size) or links[closest] >= WEAK * edges.sum()):
            owner[members[label]] = closest
            members[closest] = np.concatenate([members[closest], members.pop(label)])
            heapq.heappush(queue, (len(members[closest]), closest))
        elif is_scrap(size, max_size):
            strays.append(members.pop(label))
    return _pack(strays, list(members.values()), max_size)


def _pack(strays: list[Part], parts: list[Part], max_size: int) -> list[Part]:
    """Scraps with nothing close, such as constant sensors, fill up the smallest parts."""
    sizes = sorted((len(part), index) for index, part in enumerate(parts))
    for stray in reversed(strays):
        if sizes and sizes[0][0] + len(stray) <= max_size:
            _, index = heapq.heappop(sizes)
            parts[index] = np.concatenate([parts[index], stray])
        else:
            index = len(parts)
            parts.append(stray)
        heapq.heappush(sizes, (len(parts[index]), index))
    return parts
