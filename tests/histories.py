"""Helpers for tests of history files."""

from pathlib import Path

import numpy as np
import polars as pl

from plantwatch.ingest.history import HistorySettings, from_frame, read_history

SAMPLES = Path(__file__).parent / "fixtures" / "histories"
T0 = 1_773_752_400_000  # 2026-03-17T13:00:00Z


def read(folder, text, **settings):
    """`@0` to `@9` in the text stand for that many seconds after T0."""
    for second in range(10):
        text = text.replace(f"@{second}", f"2026-03-17 13:00:0{second}")
    (folder / "history.csv").write_text(text, "utf-8", newline="")
    return read_history(folder / "history.csv", HistorySettings(**settings))


def series(history, start=T0):
    """Each sensor's readings as (seconds after `start`, value), with None for a missing value."""
    found = {name: [] for name in history.sensors}
    for chunk in history.readings():
        for sensor, time, value in chunk[["sensor", "time", "value"]].tolist():
            found[history.sensors[sensor]].append(((time - start) / 1000, None if np.isnan(value) else value))
    return found


def long(rows, **settings):
    """From (seconds after T0, name, value)."""
    rows = [(T0 + round(seconds * 1000), name, value) for seconds, name, value in rows]
    frame = pl.DataFrame(rows, {"timestamp": pl.Int64, "name": pl.String, "value": pl.Float64}, orient="row")
    return from_frame(frame, HistorySettings(**settings))


def wide(times, values, names=None, **settings):
    """From [tick, sensor] values, in which NaN is no reading."""
    names = names or [f"s{column:02}" for column in range(values.shape[1])]
    frame = pl.DataFrame({"time": times, **dict(zip(names, values.T.copy(), strict=True))})
    return from_frame(frame, HistorySettings(**settings))


def swinging_door(values, share):
    """What a historian keeps of [tick, sensor] values, with a deviation of this share of each sensor's range."""
    kept = np.full(values.shape, np.nan)
    kept[[0, -1]] = values[[0, -1]]
    for column, curve in enumerate(values.T.tolist()):
        deviation, corner, low, high = share * (max(curve) - min(curve)), 0, -np.inf, np.inf
        for tick in range(1, len(curve)):
            rise = curve[tick] - curve[corner]
            low, high = max(low, (rise - deviation) / (tick - corner)), min(high, (rise + deviation) / (tick - corner))
            if low > high:
                corner, rise = tick - 1, curve[tick] - curve[tick - 1]
                kept[corner, column], low, high = curve[corner], rise - deviation, rise + deviation
    return kept
