"""A plant's sensors to partitions: by location first, then by how they move."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from plantwatch.partitioner.affinity import neighbour_graph, profile_sensors
from plantwatch.partitioner.merge import is_scrap, merge_parts
from plantwatch.partitioner.partitions import Partition
from plantwatch.partitioner.spectral import Part, group_by, split_spectrally
from plantwatch.partitioner.umap_dbscan import cluster_profiles


class PartitionSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    method: Literal["spectral", "umap-dbscan"] = "spectral"
    max_size: Annotated[int, msgspec.Meta(ge=2)] = 64
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0


def partition_sensors(
    sensors: Sequence[str], values: NDArray[np.float64], locations: Mapping[str, str], settings: PartitionSettings
) -> tuple[Partition, ...]:
    """Put each sensor in exactly one partition. `values` is [tick, sensor], with NaN where one is missing."""
    groups = [
        tuple(sorted(sensors[column] for column in part))
        for columns in _by_location(sensors, locations, settings.max_size)
        for part in _by_behaviour(values, columns, settings)
    ]
    numbers: Counter[str] = Counter()
    partitions = []
    for group in sorted(groups, key=lambda group: (_shared_location(group, locations) or "", group)):
        location = _shared_location(group, locations)
        stem = location or "plant"
        numbers[stem] += 1
        partitions.append(Partition(f"{stem}-{numbers[stem]}", group, location))
    return tuple(partitions)


def _by_location(sensors: Sequence[str], locations: Mapping[str, str], max_size: int) -> list[Part]:
    """Each location's columns, in the order of their names. Tiny locations are pooled with sensors that have none."""
    # Relations across partitions go unseen, so a plant that fits in one stays whole.
    places = [locations.get(name) if len(sensors) > max_size else None for name in sensors]
    sizes = Counter(places)
    columns = defaultdict(list)
    for column in sorted(range(len(sensors)), key=sensors.__getitem__):
        place = places[column]
        columns[None if is_scrap(sizes[place], max_size) else place].append(column)
    return [np.array(group) for group in columns.values()]


def _by_behaviour(values: NDArray[np.float64], columns: Part, settings: PartitionSettings) -> list[Part]:
    if len(columns) <= settings.max_size:
        return [columns]
    profiles = profile_sensors(values, columns)
    graph = neighbour_graph(profiles, settings.seed)
    if settings.method == "umap-dbscan":
        clusters = group_by(cluster_profiles(profiles.levels, settings.seed))
    else:
        clusters = [np.arange(len(columns))]
    parts = [
        part for cluster in clusters for part in split_spectrally(graph, cluster, settings.max_size, settings.seed)
    ]
    return [columns[part] for part in merge_parts(graph, parts, settings.max_size)]


def _shared_location(sensors: Sequence[str], locations: Mapping[str, str]) -> str | None:
    places = {locations.get(name) for name in sensors}
    return places.pop() if len(places) == 1 else None
