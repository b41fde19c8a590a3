"""The report's page. Every list in it has a limit, so that its size has one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import msgspec
import numpy as np
from plotly.offline import get_plotlyjs

from plantwatch.detector.bundle import Bundle
from plantwatch.evaluation.backtest import SpooledBacktest
from plantwatch.evaluation.caveats import find_caveats
from plantwatch.evaluation.metrics import Span
from plantwatch.evaluation.report import charts
from plantwatch.evaluation.report.excerpts import cut_excerpts
from plantwatch.evaluation.report.record import Record
from plantwatch.evaluation.summary import Episode, describe_figures, summarise
from plantwatch.ingest.history import History
from plantwatch.ingest.history.census import counted, name_some
from plantwatch.ingest.times import format_duration, format_time
from plantwatch.training.survey import unpack_profiles

INCIDENTS, ALARMS, CHARTS = 200, 400, 60  # the highest are listed, and of those the highest are drawn
ROWS, LONG_ROWS = 8, 300  # of a table at the top, and of one further down


class Incident(NamedTuple):
    episodes: list[Episode]  # the highest first
    start: int
    end: int
    labelled: bool


def write_report(
    path: Path,
    bundle: Bundle,
    history: History,
    backtest: SpooledBacktest,
    record: Record,
    faults: Sequence[Span] | None = None,
) -> None:
    """`record` has watched `backtest`. With `faults`, the report has the detection figures."""
    history = history.as_trained(bundle.grid.slots(), bundle.manifest.training.interpolated)
    summary = summarise(backtest, record.period, faults)
    events = [(start, end) for start, end in faults or () if end >= record.first and start < record.end]
    incidents = _incidents(summary.episodes, events)
    listed = _in_turns(incident.episodes for incident in incidents)[:ALARMS]
    drawable = [episode for episode in listed if episode.sensors and episode.worst.kind != "silence"]
    excerpts = cut_excerpts(bundle, history, drawable[:CHARTS])
    names, profiles = [partition.name for partition in bundle.manifest.partitions], unpack_profiles(bundle)
    page = _template().stream(
        bundle=bundle,
        history=history,
        record=record,
        summary=summary,
        sensors=len(profiles),
        figures=summary.figures and describe_figures(summary.figures),
        caveats=list(find_caveats(bundle, history, backtest)),
        noisiest=_noisiest(summary.episodes, record.end),
        timeline=charts.timeline(record, names, summary.episodes, listed, events),
        incidents=sorted(incidents, key=lambda incident: incident.start),
        listed=set(listed),
        undrawn=len(drawable) > CHARTS,
        drawn={each: charts.sensors(excerpt, each, record.period, profiles) for each, excerpt in excerpts.items()},
        events=_events(events, summary.episodes),
        partitions=_partitions(bundle, record, summary.episodes),
        gaps=record.gaps(),
        missing=_missing(bundle, record),
        plotly=get_plotlyjs(),
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(page)


def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader(__package__, ".")
    options: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "undefined": jinja2.StrictUndefined}
    environment = jinja2.Environment(loader=loader, autoescape=True, **options)
    environment.globals |= {"ROWS": ROWS, "LONG_ROWS": LONG_ROWS}
    environment.filters |= {
        "counted": counted,
        "some": name_some,
        "span": format_duration,
        "time": lambda time: format_time(time).replace("T", " ").removesuffix("Z"),
        "number": lambda number: "none" if number is None or np.isnan(number) else f"{number:.5g}",
    }
    # The standard encoder would write NaN, which is not JSON.
    environment.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    return environment.get_template("page.html")


def _incidents(episodes: Sequence[Episode], events: Sequence[Span]) -> list[Incident]:
    """The highest first. The kinds take turns, as their scores do not compare."""
    groups, kinds = defaultdict(list), defaultdict(list)
    for episode in sorted(episodes, key=lambda episode: -episode.peak):
        groups[episode.incident].append(episode)
    for group in groups.values():
        kinds[group[0].worst.kind].append(group)
    firsts, lasts = np.array(events, np.int64).reshape(-1, 2).T
    incidents = []
    for group in _in_turns(kinds.values())[:INCIDENTS]:
        start, end = min(episode.start for episode in group), max(episode.end for episode in group)
        incidents.append(Incident(group, start, end, bool(((firsts < end) & (lasts >= start)).any())))
    return incidents


def _in_turns[Item](queues: Iterable[Sequence[Item]]) -> list[Item]:
    """The first of each queue, then the second of each, and so on."""
    return [item for turn in zip_longest(*queues) for item in turn if item is not None]


def _events(events: Sequence[Span], episodes: Sequence[Episode]) -> list[tuple[int, int, Episode | None]]:
    """Each with the earliest alarm that was open during it."""
    return [
        (start, end, next((each for each in episodes if each.start <= end and each.end > start), None))
        for start, end in events[:LONG_ROWS]
    ]


def _noisiest(episodes: Sequence[Episode], end: int) -> list[tuple[str, int, int]]:
    """Sensors by the alarms that they lead, with those alarms' total length."""
    counts, lengths = Counter[str](), Counter[str]()
    for episode in episodes:
        for name in episode.sensors[:1]:
            counts[name] += 1
            lengths[name] += min(episode.end, end) - episode.start
    return sorted(((name, counts[name], lengths[name]) for name in counts), key=lambda row: row[1:], reverse=True)


def _partitions(bundle: Bundle, record: Record, episodes: Sequence[Episode]) -> list[dict[str, Any]]:
    """Those with the most alarms first."""
    alarms = Counter(episode.worst.partition for episode in episodes)
    shares, peaks = record.active / record.ticks.clip(1), np.fmax.reduce(record.peaks, 1)
    rows = [
        {"about": partition, "alarms": alarms[partition.name], "share": share, "peak": peak}
        for partition, share, peak in zip(bundle.manifest.partitions, shares, peaks, strict=True)
    ]
    return sorted(rows, key=lambda row: -row["alarms"])


def _missing(bundle: Bundle, record: Record) -> list[tuple[str, float]]:
    """Sensors by the share of their partition's ticks at which they had no value."""
    shares = (record.missing / record.ticks.clip(1)[:, None]).ravel()
    found = [(name, float(shares[slot])) for name, slot in bundle.grid.slots().items() if shares[slot]]
    return sorted(found, key=lambda row: -row[1])
