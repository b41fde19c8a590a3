"""What was understood of a file's or a topic's readings, and how they differ from a bundle's training."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Literal

import msgspec
import numpy as np

from plantwatch.detector.bundle import Bundle
from plantwatch.errors import InputError
from plantwatch.ingest.history import History
from plantwatch.ingest.table import Table, infer_period, tabulate
from plantwatch.ingest.times import format_duration, format_time
from plantwatch.training.survey import NOISE_TICKS, Profile, Survey, survey_table, unpack_profiles

_LEVEL_MARGIN = 0.25  # of the training's range, beyond it
_NOISE_FACTOR = 1.5  # beyond the training's calmest and roughest stretches
_RATE_FACTOR = 3
_SPELLING_COMPARISONS = 200_000

Kind = Literal["analogue", "discrete", "constant", "no value"]


class Sensor(msgspec.Struct):
    name: str
    kind: Kind
    readings: int = 0
    interval_ms: int | None = None  # the mean time between them
    low: float | None = None
    level: float | None = None
    high: float | None = None
    missing: int = 0  # ticks
    absurd: int = 0  # ticks, which are among the missing


class Difference(msgspec.Struct):
    sensor: str
    aspect: Literal["level", "noise", "rate"]
    found: str
    trained: str


class Comparison(msgspec.Struct):
    bundle: str
    period_ms: int
    matched: int
    only_here: dict[str, str | None]  # each with a near match among the bundle's unmatched sensors
    only_in_bundle: list[str]
    unlike: list[Difference]


class Inspection(msgspec.Struct):
    format: str
    first: str
    last: str
    period_ms: int | None  # None if no sensor has two readings
    ticks: int  # of the bundle's period, if there is a bundle
    gaps: list[tuple[str, str]]
    sensors: list[Sensor]
    notes: list[str]
    comparison: Comparison | None


def inspect_history(history: History, bundle: Bundle | None = None) -> Inspection:
    if bundle:
        history = history.as_trained(bundle.grid.slots(), bundle.manifest.training.interpolated)
    period = None
    with suppress(InputError):
        period = infer_period(history)
    table = tabulate(history, bundle.grid.period if bundle else period or 1000)
    survey = survey_table(table)
    return Inspection(
        history.format,
        format_time(history.span[0]),
        format_time(history.span[1]),
        period,
        len(table.times),
        [(format_time(before), format_time(after)) for before, after in table.gaps()],
        [_describe(name, table, survey) for name in history.sensors],
        list(history.notes),
        _compare(table, survey, bundle) if bundle else None,
    )


def _describe(name: str, table: Table, survey: Survey) -> Sensor:
    if not (profile := survey.profiles.get(name)):
        return Sensor(name, "no value", missing=len(table.times))
    kind: Kind = "constant" if profile.states == 1 else "discrete" if profile.states else "analogue"
    readings = int(table.readings[table.columns[name]])
    interval = round(table.period / profile.rate) if readings > 1 else None
    levels = profile.low, profile.level, profile.high
    return Sensor(name, kind, readings, interval, *levels, survey.missing[name], survey.absurd[name])


def _compare(table: Table, survey: Survey, bundle: Bundle) -> Comparison:
    trained, given = unpack_profiles(bundle), table.columns
    unlike = [
        difference
        for name, found in survey.profiles.items()
        if name in trained
        for difference in _differences(name, found, trained[name], table)
    ]
    only_here, only_in_bundle = sorted(given.keys() - trained), sorted(trained.keys() - given)
    near = _near_matches(only_here, only_in_bundle)
    return Comparison(bundle.id, table.period, len(given) - len(only_here), near, only_in_bundle, unlike)


def _differences(name: str, found: Profile, trained: Profile, table: Table) -> Iterator[Difference]:
    """The usual value here is held against the training's extremes, so that a short or unusual stretch passes."""
    margin = _LEVEL_MARGIN * (trained.high - trained.low)
    if not trained.low - margin <= found.level <= trained.high + margin:
        yield Difference(name, "level", f"{found.level:.4g}", f"{trained.low:.4g} to {trained.high:.4g}")
    is_calmer, is_rougher = (
        found.noise * _NOISE_FACTOR < trained.low_noise,
        found.noise > _NOISE_FACTOR * trained.high_noise,
    )
    if is_calmer or (is_rougher and not found.states):
        yield Difference(name, "noise", f"{found.noise:.3g}", f"{trained.low_noise:.3g} to {trained.high_noise:.3g}")
    readings = table.readings[table.columns[name]]
    is_telling = readings * max(1, trained.rate / found.rate) >= NOISE_TICKS
    if is_telling and abs(np.log(found.rate / trained.rate)) > np.log(_RATE_FACTOR):
        here, there = (f"every {format_duration(max(round(table.period / each.rate), 1))}" for each in (found, trained))
        yield Difference(name, "rate", here, there)


def _near_matches(names: Sequence[str], others: Collection[str]) -> dict[str, str | None]:
    """By their letters and digits, with or without folders. The first few of the rest are tried for misspellings."""
    by_key = {key: other for other in others for key in _keys(other)}
    matches = {name: next((by_key[key] for key in _keys(name) if key in by_key), None) for name in names}
    taken = set(matches.values())
    free = {key: other for key, other in by_key.items() if other not in taken}
    for name in [name for name in names if not matches[name]][: _SPELLING_COMPARISONS // max(len(free), 1)]:
        matches[name] = next((free[key] for key in get_close_matches(_keys(name)[-1], free, 1, 0.75)), None)
    return matches


def _keys(name: str) -> list[str]:
    return [re.sub(r"[\W_]", "", part).casefold() for part in (name, re.split(r"[/\\]", name)[-1])]
