"""A backtest against labels. Every figure is point-wise, and none adjusts an alarm or a threshold to the labels."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from plantwatch.errors import InputError
from plantwatch.evaluation.backtest import Backtest
from plantwatch.ingest.history import Labels
from plantwatch.ingest.times import parse_time

SKIPPED = 100  # ticks at the start: counting a warm-up as correctly quiet would flatter any detector

Span = tuple[int, int]  # the first and last time of a fault


class Figures(msgspec.Struct, frozen=True):
    """A figure that the labels cannot give, such as ROC with no fault, is None."""

    ticks: int
    roc: float | None
    ap: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    events: int
    caught: int
    already_open: int  # of those caught: an alarm was open before they began, which says little
    delay_seconds: float | None  # the median, from a caught event's start to its first tick under alarm
    false_alarms: int  # runs of ticks under alarm that touch no event
    false_alarms_per_10k: float | None  # for each 10,000 normal ticks
    false_time: float | None  # the share of normal ticks under alarm


class _Fault(msgspec.Struct):
    start: str
    end: str


def read_truth(path: Path) -> list[Span]:
    try:
        faults = msgspec.json.Decoder(_Fault).decode_lines(path.read_bytes())
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a truth file ({error}): each line needs a `start` and an `end`.") from error
    return [(parse_time(fault.start), parse_time(fault.end)) for fault in faults]


def labelled_spans(labels: Labels) -> list[Span]:
    """A time is anomalous if any of its rows is."""
    times = np.unique(labels.times)
    starts, stops = _runs(np.isin(times, labels.times[labels.anomalous]))
    return list(zip(times[starts].tolist(), times[stops - 1].tolist(), strict=True))


def measure(backtest: Backtest, faults: Sequence[Span], rank: bool = True) -> Figures:
    """Without `rank` there is no ROC or AP, which take most of the time."""
    times, active = backtest.times[SKIPPED:], backtest.active[SKIPPED:]
    if not len(times):
        raise InputError(
            f"The first {SKIPPED} ticks are left out as warm-up, and there are no more: give a longer file."
        )
    # A fault shows at the first tick at or after it, so one that falls between two ticks still counts.
    places = backtest.times.searchsorted([span for span in faults if span[1] >= times[0]]).reshape(-1, 2) - SKIPPED
    events = [slice(max(first, 0), last + 1) for first, last in places if first < len(times)]
    anomalous = np.zeros(len(times), np.bool_)
    for event in events:
        anomalous[event] = True

    scores = np.nan_to_num(backtest.scores[SKIPPED:], nan=-1)  # unscored ticks rank last
    ranked = rank and anomalous.any() and not anomalous.all()
    delays = [times[event][active[event].argmax()] - times[event][0] for event in events if active[event].any()]
    false_alarms = sum(not anomalous[start:stop].any() for start, stop in zip(*_runs(active), strict=True))
    hits, normal = int((active & anomalous).sum()), int((~anomalous).sum())
    return Figures(
        ticks=len(times),
        roc=float(roc_auc_score(anomalous, scores)) if ranked else None,
        ap=float(average_precision_score(anomalous, scores)) if ranked else None,
        precision=_ratio(hits, active.sum()),
        recall=_ratio(hits, anomalous.sum()),
        f1=_ratio(2 * hits, active.sum() + anomalous.sum()) if events else None,
        events=len(events),
        caught=len(delays),
        already_open=sum(bool(active[event.start - 1 : event.start + 1].sum() == 2) for event in events),
        delay_seconds=float(np.median(delays)) / 1000 if delays else None,
        false_alarms=false_alarms,
        false_alarms_per_10k=_ratio(10_000 * false_alarms, normal),
        false_time=_ratio(active.sum() - hits, normal),
    )


def _runs(flags: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
