"""What the reader of a backtest should know about its history."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from plantwatch.detector.bundle import Bundle
from plantwatch.errors import InputError
from plantwatch.evaluation.backtest import SpooledBacktest
from plantwatch.ingest.history import History
from plantwatch.ingest.history.census import name_some
from plantwatch.ingest.table import infer_period
from plantwatch.training.survey import unpack_profiles

SHOWN = 20


def find_caveats(bundle: Bundle, history: History, backtest: SpooledBacktest) -> Iterator[str]:
    """`history` is `as_trained`."""
    known, given, training = set(bundle.grid.slots()), set(history.sensors), bundle.manifest.training
    first, last = history.span
    if absent := sorted(known - given):
        yield f"the history lacks these sensors, so they were masked: {name_some(absent, SHOWN)}"
    if unknown := sorted(given - known):
        yield f"the bundle lacks these sensors, so they were not scored: {name_some(unknown, SHOWN)}"
    if first <= training.last and last >= training.first:
        yield "the history overlaps the training span, where scores are lower than on new data"
    with suppress(InputError):  # too short to have a period
        is_faster = 2 * infer_period(history) <= bundle.grid.period and not bundle.grid.average
        if is_faster and 0.5 < np.median([profile.rate for profile in unpack_profiles(bundle).values()]) < 1.5:
            yield (
                "the history has several readings a tick and the training had one: "
                "if those were averages, expect false alarms, and train again with --average"
            )
    ticks, active = backtest.count_ticks()
    if active > ticks / 2:
        yield "most of the time is under alarm: `plantwatch inspect` with --bundle shows what is unlike the training"
    if all(np.isnan(piece.scores).all() for piece in backtest.pieces()):
        yield f"nothing was scored, as no run of ticks outlasts the warm-up of {bundle.warm_up}"
