"""MLAD's clusters of like sensors (its paper's section 4.2): UMAP, then DBSCAN."""

from importlib import import_module

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import DBSCAN
from sklearn.metrics import pairwise_distances_argmin

from plantwatch.partitioner.affinity import profile_sensors

DIMENSIONS = 5
RADIUS = 2.0
MIN_SAMPLES = 10


def cluster_sensors(values: NDArray[np.float64], seed: int) -> NDArray[np.intp]:
    """A label from 0 up for each sensor of values [tick, sensor]."""
    return cluster_profiles(profile_sensors(values, np.arange(values.shape[1])).levels, seed)


def cluster_profiles(levels: NDArray[np.float32], seed: int) -> NDArray[np.intp]:
    """As `cluster_sensors`, from the sensors' profiles. A point that DBSCAN calls noise joins the nearest cluster."""
    # Sorting makes the column order irrelevant, and sensors that read alike, such as constant ones, count once.
    distinct, sensors = np.unique(levels, axis=0, return_inverse=True)
    one_cluster = np.zeros(len(levels), np.intp)
    if len(distinct) < 2 * MIN_SAMPLES:
        return one_cluster

    umap = import_module("umap")  # only now, as it takes seconds
    # UMAP's original layout, as in the paper; its newer one also spends ten seconds compiling.
    layout = umap.UMAP(n_components=DIMENSIONS, random_state=seed, n_jobs=1, compatibility_layout=True)
    points = layout.fit_transform(distinct)
    labels: NDArray[np.intp] = DBSCAN(eps=RADIUS, min_samples=MIN_SAMPLES).fit_predict(points)
    clustered = labels >= 0
    if not clustered.any():
        return one_cluster
    return np.asarray(labels[clustered][pairwise_distances_argmin(points, points[clustered])][sensors])
