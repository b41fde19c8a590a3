"""The one detector. The Flink operator and the backtest are thin shells around it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from plantwatch.alarms.message import Alarm
from plantwatch.detector.bundle import Arrays, Bundle
from plantwatch.detector.devices import resolve_device
from plantwatch.detector.episodes import Episodes, Verdict, alarm_order
from plantwatch.detector.health import Health
from plantwatch.detector.hiccups import Hiccups
from plantwatch.detector.neighbours import Neighbours
from plantwatch.detector.pipeline import Pipeline
from plantwatch.detector.policy import Policy
from plantwatch.detector.settings import DAY
from plantwatch.errors import InputError
from plantwatch.ingest.grid import Ticks

STATE_FORMAT = 1
TILE_TICKS = 128
TILE_READINGS = {"cpu": 20_000, "cuda": 2**21}  # a CPU wants its activations in cache, and a GPU wants few calls


class Detection(NamedTuple):
    alarms: list[Alarm]  # in time order, then by id
    scores: NDArray[np.float64]  # [partition, tick]; 1 is the threshold, and NaN is warm-up or no readings
    active: NDArray[np.bool_]  # [partition, tick]: an alarm of any kind is open
    current: NDArray[np.float64]  # [partition, tick]: what the policy judged, on the scale of `scores`


class Detector:
    """Scores some of a bundle's partitions. How the ticks are split between calls changes no result."""

    def __init__(
        self, bundle: Bundle, partitions: slice = slice(None), device: str = "auto", threads: int | None = None
    ) -> None:
        if threads:
            torch.set_num_threads(threads)
        self.device = resolve_device(device)
        self._period, self._warm_up = bundle.grid.period, bundle.warm_up
        arrays = {name: array[partitions] for name, array in bundle.arrays.items()}
        clusters = torch.tensor(arrays["forecaster.clusters"])
        self._pipeline = Pipeline(bundle.manifest.settings, clusters)
        self._pipeline.load_state_dict({name: torch.tensor(arrays[name]) for name in self._pipeline.state_dict()})
        self._pipeline.to(self.device).eval()
        self._pipeline_of_run = lru_cache(1024)(lambda first, stop: self._pipeline.select(slice(first, stop)))
        self._threshold = arrays["threshold"]
        self._policy = Policy(arrays, bundle.manifest.settings, self._period)
        self._health = Health(arrays)
        rests = np.where(arrays["forecaster.clusters"] >= 0, arrays["longest_rest"], np.inf)
        self._hiccups = Hiccups(rests.min(1), bundle.manifest.settings.lags)
        neighbours = Neighbours(arrays, self._pipeline.forecaster.links().cpu().numpy())
        about = bundle.manifest.partitions[partitions], neighbours, self._period, bundle.id
        self._process, self._sensor = Episodes("process", *about), Episodes("sensor", *about)

        count, width = clusters.shape
        self._next = np.zeros(count, np.int64)  # the time at which each partition goes on without a gap
        self._age = np.zeros(count, np.int64)  # ticks since its last gap
        self._window = torch.zeros(count, width, self._warm_up, device=self.device)
        self._memory = self._pipeline.scorer.start.clone()

    @torch.inference_mode()
    def step(self, ticks: Ticks) -> Detection:
        count, length, width = ticks.values.shape
        detection = Detection([], *(np.empty((count, length), kind) for kind in (float, bool, float)))
        if not ticks.values.size:
            return detection
        for row in ticks.partitions[ticks.start != self._next[ticks.partitions]].tolist():
            detection.alarms.extend(self.restart(row))
        self._next[ticks.partitions] = ticks.start + length * self._period

        height = max(1, TILE_READINGS[self.device] // (min(length, TILE_TICKS) * width))
        for top in range(0, count, height):
            for left in range(0, length, TILE_TICKS):
                rows, span = slice(top, top + height), slice(left, left + TILE_TICKS)
                reported = None if ticks.reported is None else ticks.reported[rows, span]
                tile = Ticks(
                    ticks.partitions[rows], ticks.start[rows] + left * self._period, ticks.values[rows, span], reported
                )
                alarms, *parts = self._detect(tile)
                for whole, part in zip(detection[1:], parts, strict=True):
                    whole[rows, span] = part
                detection.alarms.extend(alarms)
        detection.alarms.sort(key=alarm_order)
        return detection

    def snapshot(self) -> Arrays:
        """A copy of everything that the detector remembers."""
        state = {name: torch.as_tensor(array).cpu().numpy().copy() for name, array in self._state().items()}
        return state | {"format": np.array([STATE_FORMAT])}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        state = self._state()
        fits = all(name in arrays and arrays[name].shape == array.shape for name, array in state.items())
        if not fits or list(arrays.get("format", ())) != [STATE_FORMAT]:
            raise InputError("The saved state is from another bundle or version of plantwatch: use a new --state.")
        for name, array in state.items():
            torch.as_tensor(array).copy_(torch.tensor(arrays[name]))

    def _state(self) -> dict[str, Any]:
        parts = {"policy": self._policy.state, "health": self._health.state, "hiccups": self._hiccups.state}
        parts |= {"process": self._process.state, "sensor": self._sensor.state}
        own = {"next": self._next, "age": self._age, "window": self._window, "memory": self._memory}
        return own | {f"{part}.{name}": array for part, state in parts.items() for name, array in state.items()}

    def restart(self, row: int) -> list[Alarm]:
        """After a gap nothing is known: alarms close where the gap began, and the partition warms up again."""
        self._age[row] = 0
        self._memory[row] = self._pipeline.scorer.start[row]
        self._policy.restart(row)
        self._health.restart(row)
        return self._process.close(row, int(self._next[row])) + self._sensor.close(row, int(self._next[row]))

    def _detect(self, ticks: Ticks) -> Detection:
        rows, length = ticks.partitions, ticks.values.shape[1]
        warm = self._age[rows, None] + np.arange(length) >= self._warm_up
        self._age[rows] += length
        days = (ticks.start[:, None] + self._period * np.arange(length)) / DAY
        values, failed, instruments = self._health.step(ticks)
        instruments = instruments._replace(active=instruments.active & warm)
        trusted = warm & self._hiccups.step(ticks)

        index, pipeline = self._select(rows)
        inputs = (torch.as_tensor(array, device=self.device) for array in (values, days, trusted))
        outcome = pipeline(*inputs, self._window[index], self._memory[index])
        self._window[index], self._memory[index] = outcome.window, outcome.scores.memory
        scored = warm & ~np.isnan(ticks.values).all(-1)
        raw = torch.stack(outcome.scores[:2]).cpu().numpy()
        score, current = np.where(scored, raw / self._threshold[rows, None], np.nan)
        process = Verdict(score, *self._policy.step(rows, current))

        def expected(row: int, tick: int) -> NDArray[np.float64]:
            forecast = pipeline.scaler.restore(outcome.forecast[:, tick, None])[row, 0]
            return forecast.double().cpu().numpy()

        def evidence(row: int, tick: int) -> NDArray[np.float64]:
            return np.where(np.isnan(values[row, tick]), 0, outcome.scores.evidence[row, tick].double().cpu().numpy())

        alarms = self._process.step(ticks, process, expected, evidence)
        alarms += self._sensor.step(ticks, instruments, expected, lambda row, tick: failed[row, tick].astype(float))
        return Detection(alarms, score, process.active | instruments.active, current)

    def _select(self, rows: NDArray[np.int64]) -> tuple[slice | torch.Tensor, Pipeline]:
        """Neighbouring partitions share the weights in place; scattered ones need a copy."""
        first, stop = int(rows[0]), int(rows[-1]) + 1
        if stop - first == len(rows):
            return slice(first, stop), self._pipeline_of_run(first, stop)
        index = torch.tensor(rows, device=self.device)
        return index, self._pipeline.select(index)
