"""Which of its neighbours in the graph a suspect disagrees with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

NEIGHBOURS = 3
LEAST_CORRELATION = 0.5  # with less, two sensors have no agreement to break
DEVIATIONS = 3


class Neighbours:
    def __init__(self, arrays: Mapping[str, NDArray[Any]], links: NDArray[np.bool_]) -> None:
        """`links` is [partition, sensor, sensor]: whether the graph has an edge from one to the other."""
        self._centre, self._range = arrays["scaler.centre"][:, 0], arrays["scaler.range"][:, 0]
        self._precision, self._links = arrays["scaler.precision"], links

    def disagreeing(self, row: int, values: NDArray[np.float64], suspects: NDArray[np.intp]) -> NDArray[np.intp]:
        """For each suspect, the columns of those whose value rules out its own: the worst first, and then -1."""
        covariance = np.linalg.inv(self._precision[row].astype(np.float64))
        spread = np.sqrt(covariance.diagonal())
        correlation = covariance[suspects] / spread[suspects, None] / spread
        scaled = (values.clip(-1e100, 1e100) - self._centre[row]) / self._range[row] / spread
        gaps = np.abs(scaled[suspects, None] - correlation * scaled) / np.sqrt((1 - correlation**2).clip(1e-6))
        linked = (self._links[row] | self._links[row].T)[suspects] & (np.abs(correlation) >= LEAST_CORRELATION)
        linked[np.arange(len(suspects)), suspects] = False
        gaps = np.pad(np.where(linked & (gaps > DEVIATIONS), gaps, 0), ((0, 0), (0, NEIGHBOURS)))
        worst = np.argsort(-gaps, kind="stable")[:, :NEIGHBOURS]
        return np.where(np.take_along_axis(gaps, worst, 1) > 0, worst, -1)
