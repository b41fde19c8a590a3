"""What the live job would have said about a history."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from plantwatch.alarms.message import Alarm
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detector
from plantwatch.detector.episodes import alarm_order
from plantwatch.errors import InputError
from plantwatch.ingest.history import History
from plantwatch.ingest.table import history_ticks
from plantwatch.ingest.times import format_time


@dataclass(frozen=True, eq=False)
class Backtest:
    times: NDArray[np.int64]  # [tick]
    scores: NDArray[np.float64]  # [tick]: the highest of the partitions', and NaN in warm-up
    active: NDArray[np.bool_]  # [tick]: any alarm is open
    alarms: list[Alarm]  # in time order

    def write_scores(self, path: Path) -> None:
        times = [format_time(time) for time in self.times.tolist()]
        columns = {"time": times, "score": self.scores, "alarm": self.active.astype(np.int8)}
        with path.open("wb") as file:
            pl.DataFrame(columns, nan_to_null=True).write_csv(file)

    def write_alarms(self, path: Path) -> None:
        path.write_bytes(msgspec.json.Encoder().encode_lines(self.alarms))


def run_backtest(
    bundle: Bundle, history: History, device: str = "auto", reached: Callable[[int], None] = lambda time: None
) -> Backtest:
    """`reached` is told the time up to which the history has been scored."""
    if not bundle.grid.slots().keys() & set(history.sensors):
        raise InputError(
            f"The history has none of the bundle's sensors, such as {bundle.grid.partitions[0][0]}: "
            "use the bundle that was trained on this plant."
        )
    detector = Detector(bundle, device=device)
    alarms, rows = [], []
    for ticks in history_ticks(history, bundle.grid):
        detection = detector.step(ticks)
        alarms += detection.alarms
        times = ticks.start[:, None] + bundle.grid.period * np.arange(ticks.values.shape[1])
        rows.append(_by_tick(times.ravel(), detection.scores.ravel(), detection.active.ravel()))
        reached(int(times.max()))
    if not rows:
        raise InputError("The history has no reading of the bundle's sensors: check it, and --from and --until.")
    alarms.sort(key=alarm_order)
    return Backtest(*_by_tick(*map(np.concatenate, zip(*rows, strict=True))), alarms)


def _by_tick(
    times: NDArray[np.int64], scores: NDArray[np.float64], active: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.bool_]]:
    """One row for each time, with the highest score and any alarm."""
    order = np.argsort(times, kind="stable")
    ticks, firsts = np.unique(times[order], return_index=True)
    return ticks, np.fmax.reduceat(scores[order], firsts), np.logical_or.reduceat(active[order], firsts)
