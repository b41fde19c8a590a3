"""What the live job would have said about a history."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from plantwatch.alarms.message import Alarm
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detection
from plantwatch.detector.episodes import alarm_order
from plantwatch.detector.monitor import Monitor
from plantwatch.errors import InputError
from plantwatch.ingest.grid import Ticks
from plantwatch.ingest.history import History
from plantwatch.ingest.history.spool import Block, Spool
from plantwatch.ingest.table import history_ticks
from plantwatch.ingest.times import FOREVER, NEVER, parse_time

_BLOCK_SCORES = 100_000

Watch = Callable[[Ticks, Detection], None]


class Scores(NamedTuple):
    times: NDArray[np.int64]  # [tick]
    scores: NDArray[np.float64]  # [tick]: the highest of the partitions', and NaN in warm-up
    active: NDArray[np.bool_]  # [tick]: any alarm is open


@dataclass(frozen=True, eq=False)
class Backtest:
    """The fields of Scores for the whole history, and its alarms in time order."""

    times: NDArray[np.int64]
    scores: NDArray[np.float64]
    active: NDArray[np.bool_]
    alarms: list[Alarm]


@dataclass(frozen=True, eq=False)
class SpooledBacktest:
    """A backtest whose scores wait in a temporary file.

    They cannot be written as they come: a partition that was quiet has its held ticks scored only when it is back.
    """

    alarms: list[Alarm]
    _spool: Spool

    def pieces(self) -> Iterator[Scores]:
        latest = {alarm.id: alarm for alarm in self.alarms if alarm.kind == "silence"}.values()
        starts = np.sort([parse_time(alarm.started) for alarm in latest])
        ends = np.sort([parse_time(alarm.time) for alarm in latest if alarm.state == "closed"])
        for window in self._spool.windows(NEVER, FOREVER):
            if parts := [Scores(part.times, part.values[:, 0], part.anomalous) for part in window]:
                times, scores, active = _by_tick(parts)
                silent = starts.searchsorted(times, "right") > ends.searchsorted(times, "right")
                yield Scores(times, scores, active | silent)

    def count_ticks(self) -> tuple[int, int]:
        """All of them, and those under alarm."""
        ticks, active = np.sum([(len(piece.times), piece.active.sum()) for piece in self.pieces()], 0).tolist()
        return ticks, active

    def load(self) -> Backtest:
        times, scores, active = map(np.concatenate, zip(*self.pieces(), strict=True))
        return Backtest(times, scores, active, self.alarms)

    def write_scores(self, path: Path) -> None:
        with path.open("wb") as file:
            for number, (times, scores, active) in enumerate(self.pieces()):
                columns = {"time": times.view("datetime64[ms]"), "score": scores, "alarm": active.astype(np.int8)}
                frame = pl.DataFrame(columns, nan_to_null=True)
                frame.write_csv(file, include_header=number == 0, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")

    def write_alarms(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(msgspec.json.encode(alarm) + b"\n" for alarm in self.alarms)


def run_backtest(bundle: Bundle, history: History, device: str = "auto") -> Backtest:
    return spool_backtest(bundle, history, device).load()


def spool_backtest(
    bundle: Bundle,
    history: History,
    device: str = "auto",
    reached: Callable[[int], None] = lambda time: None,
    watch: Watch | None = None,
) -> SpooledBacktest:
    """`reached` is told the time up to which the history has been scored, and `watch` is shown each step."""
    history = history.as_trained(bundle.grid.slots(), bundle.manifest.training.interpolated)
    if bundle.grid.slots().keys().isdisjoint(history.sensors):
        raise InputError(
            f"The history has none of the bundle's sensors, such as {bundle.grid.partitions[0][0]}: "
            "compare their names with `plantwatch inspect HISTORY --bundle BUNDLE`."
        )
    monitor, spool = Monitor(bundle, device=device), Spool()
    alarms: list[Alarm] = []
    waiting: list[Scores] = []
    count = 0
    for ticks, detection in chain.from_iterable(map(monitor.step, history_ticks(history, monitor.grid))):
        if count >= _BLOCK_SCORES:
            spool.add(_block(waiting))
            waiting, count = [], 0
        alarms += detection.alarms
        if watch:
            watch(ticks, detection)
        times = ticks.start[:, None] + bundle.grid.period * np.arange(ticks.values.shape[1])
        waiting.append(Scores(times.ravel(), detection.scores.ravel(), detection.active.ravel()))
        count += times.size
        reached(int(times.max()))
    if not waiting:
        raise InputError("The history has no reading of the bundle's sensors: check it, and --from and --until.")
    spool.add(_block(waiting))
    alarms += monitor.end(history.span[1])
    return SpooledBacktest(sorted(alarms, key=alarm_order), spool)


def _block(parts: list[Scores]) -> Block:
    times, scores, active = _by_tick(parts)
    return Block(times, np.zeros((1, 1), np.int32), scores[:, None], active)


def _by_tick(parts: list[Scores]) -> Scores:
    """One row for each time, with the highest score and any alarm."""
    times, scores, active = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(times, kind="stable")
    ticks, firsts = np.unique(times[order], return_index=True)
    return Scores(ticks, np.fmax.reduceat(scores[order], firsts), np.logical_or.reduceat(active[order], firsts))
