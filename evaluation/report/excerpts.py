"""The readings and forecasts around some alarms. It takes a second pass, as only the end tells which matter."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.health import Health
from plantwatch.detector.pipeline import Pipeline
from plantwatch.detector.settings import DAY
from plantwatch.evaluation.summary import Episode
from plantwatch.ingest.grid import Grid, Ticks
from plantwatch.ingest.history import History
from plantwatch.ingest.table import history_ticks
from plantwatch.ingest.times import parse_time

BEFORE, LONGEST, AFTER = 60, 180, 30  # ticks: before the alarm, of it, and after it
LEADING = NEIGHBOURS = 3


class Trace(NamedTuple):
    name: str
    measured: NDArray[np.float64]
    expected: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Excerpt:
    first: int  # the time of its first tick
    leading: list[Trace]
    neighbours: list[Trace]  # of the first leading sensor


def cut_excerpts(bundle: Bundle, history: History, episodes: Sequence[Episode]) -> dict[Episode, Excerpt]:
    period, homes = bundle.grid.period, {part.name: row for row, part in enumerate(bundle.manifest.partitions)}
    windows = []
    for episode in episodes:
        # A long alarm is shown where it was worst.
        start = max(episode.start, parse_time(episode.worst.time) - (LONGEST - AFTER) * period)
        length = bundle.warm_up + BEFORE + min((episode.end - start) // period, LONGEST) + AFTER
        first, values = start - (bundle.warm_up + BEFORE) * period, np.full((1, length, bundle.grid.width), np.nan)
        windows.append(Ticks(np.array([homes[episode.worst.partition]]), np.array([first]), values))
    if windows:
        _fill(windows, bundle.grid, history)
    return {episode: _explain(bundle, episode, window) for episode, window in zip(episodes, windows, strict=True)}


def _fill(windows: Sequence[Ticks], grid: Grid, history: History) -> None:
    wanted = defaultdict(list)
    for window in windows:
        wanted[int(window.partitions[0])].append(window)
    rows = list(wanted)
    partitions = tuple(grid.partitions[row] for row in rows)
    chosen = replace(
        grid, partitions=partitions, sensor_hold=grid.sensor_hold[rows], partition_hold=grid.partition_hold[rows]
    )
    for ticks in history_ticks(history, chosen):
        for index, start, values in zip(ticks.partitions, ticks.start, ticks.values, strict=True):
            for window in wanted[rows[index]]:
                shift = (start - window.start[0]) // grid.period
                low, high = max(shift, 0), min(shift + len(values), window.values.shape[1])
                if low < high:
                    window.values[0, low:high] = values[low - shift : high - shift]


@torch.inference_mode()
def _explain(bundle: Bundle, episode: Episode, window: Ticks) -> Excerpt:
    row, warm_up, period = int(window.partitions[0]), bundle.warm_up, bundle.grid.period
    arrays = {name: array[row : row + 1] for name, array in bundle.arrays.items()}
    pipeline = Pipeline(bundle.manifest.settings, torch.tensor(arrays["forecaster.clusters"])).eval()
    pipeline.load_state_dict({name: torch.tensor(arrays[name]) for name in pipeline.state_dict()})

    # As in the detector, a failed instrument has no part in the forecasts, and a gap is followed by a warm-up.
    trusted, _, _ = Health(arrays).step(window._replace(partitions=np.array([0])))
    silent = np.isnan(window.values[0]).all(1)
    warm = np.convolve(silent, np.ones(warm_up + 1))[: len(silent)] == 0
    days = (window.start[:, None] + period * np.arange(len(silent))) / DAY
    inputs = map(torch.as_tensor, (trusted, days, warm[None]))
    outcome = pipeline(*inputs, torch.zeros(1, bundle.grid.width, warm_up), pipeline.scorer.start)
    expected = np.where(warm[:, None], pipeline.scaler.restore(outcome.forecast)[0].numpy(), np.nan)

    names = bundle.grid.partitions[row]
    leading = [names.index(name) for name in episode.sensors[:LEADING]]
    ranked = _linked(leading[0], pipeline.forecaster.links()[0].numpy(), arrays["scaler.precision"][0])
    disagreeing = [names.index(name) for name in episode.worst.sensors[0].disagrees_with]
    neighbours = [column for column in dict.fromkeys(disagreeing + ranked) if column not in leading][:NEIGHBOURS]

    def traces(columns: list[int]) -> list[Trace]:
        return [Trace(names[at], window.values[0, warm_up:, at], expected[warm_up:, at]) for at in columns]

    return Excerpt(int(window.start[0]) + warm_up * period, traces(leading), traces(neighbours))


def _linked(column: int, links: NDArray[np.bool_], precision: NDArray[np.float32]) -> list[int]:
    """A sensor's neighbours in the graph, the most correlated first."""
    covariance = np.linalg.inv(precision.astype(np.float64))
    order = np.argsort(-np.abs(covariance[column]) / np.sqrt(covariance.diagonal()), kind="stable")
    return [int(other) for other in order if links[column, other] or links[other, column]]
