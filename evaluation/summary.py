"""A backtest in a few figures, and its alarm messages gathered into episodes and incidents."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from plantwatch.alarms.incidents import incident_ids
from plantwatch.alarms.message import Alarm
from plantwatch.detector.settings import DAY
from plantwatch.evaluation.backtest import SpooledBacktest
from plantwatch.evaluation.metrics import SKIPPED, Figures, Span, labelled_spans, measure, read_truth
from plantwatch.ingest.history import History
from plantwatch.ingest.times import FOREVER, format_duration, parse_time


@dataclass(frozen=True, eq=False)
class Episode:
    """One alarm from `open` to `closed`."""

    worst: Alarm  # its message with the highest score, while it was open
    start: int
    end: int  # FOREVER while it is open
    peak: float
    incident: str

    @property
    def sensors(self) -> list[str]:
        return [suspect.name for suspect in self.worst.sensors]


@dataclass(frozen=True, eq=False)
class Summary:
    episodes: list[Episode]
    ticks: int
    days: float  # that those ticks cover: gaps do not count
    under_alarm: float  # the share of the ticks
    figures: Figures | None

    def describe(self) -> dict[str, str]:
        rate = len(self.episodes) / self.days
        return {
            "Alarms a day": f"{rate:,.{2 if rate < 10 else 0}f}",
            "Alarms": f"{len(self.episodes):,}",
            "Incidents": f"{len({episode.incident for episode in self.episodes}):,}",
            "Time under alarm": f"{self.under_alarm:.1%}",
        }


def summarise(backtest: SpooledBacktest, period: int, faults: Sequence[Span] | None = None) -> Summary:
    """With `faults` the ticks' scores are loaded, to be ranked."""
    ticks, active = backtest.count_ticks()
    figures = measure(backtest.load(), faults) if faults is not None and ticks > SKIPPED else None
    return Summary(gather_episodes(backtest.alarms), ticks, ticks * period / DAY, active / ticks, figures)


def gather_episodes(alarms: Sequence[Alarm]) -> list[Episode]:
    """By their starts. Messages may come twice, and a compacted topic may keep only an alarm's last."""
    incidents, messages = incident_ids(alarms), defaultdict(list)
    for alarm in alarms:
        messages[alarm.id].append(alarm)
    episodes = [
        Episode(
            worst=max(steps, key=lambda step: (step.state != "closed", step.score)),
            start=parse_time(steps[0].started),
            end=min((parse_time(step.time) for step in steps if step.state == "closed"), default=FOREVER),
            peak=max(step.peak or step.score for step in steps),
            incident=incidents[steps[0].started],
        )
        for steps in messages.values()
    ]
    return sorted(episodes, key=lambda episode: (episode.start, episode.worst.id))


def unmatched(episodes: Iterable[Episode], others: Iterable[Episode]) -> list[Episode]:
    """Those that no other overlaps while naming one of their sensors. Two bundles' partitions need not agree."""
    spans = defaultdict(list)
    for other in others:
        for name in other.sensors or [other.worst.partition]:
            spans[name].append((other.start, other.end))
    return [
        episode
        for episode in episodes
        if not any(
            start < episode.end and episode.start < end
            for name in episode.sensors or [episode.worst.partition]
            for start, end in spans[name]
        )
    ]


def known_faults(history: History, truth: Path | None = None) -> list[Span] | None:
    """From a truth file, or else from the history's labels, if it has any."""
    if truth:
        return read_truth(truth)
    labels = history.labels
    return labelled_spans(labels) if labels else None


def describe_figures(figures: Figures) -> dict[str, str]:
    def show(figure: float | None, form: str = ".3f") -> str:
        return "n/a" if figure is None else format(figure, form)

    already = f", {figures.already_open} by an alarm that was open before" if figures.already_open else ""
    delay = "n/a" if figures.delay_seconds is None else format_duration(round(1000 * figures.delay_seconds))
    return {
        "Ticks": f"{figures.ticks:,}, after the first {SKIPPED}",
        "F1": f"{show(figures.f1)} (precision {show(figures.precision)}, recall {show(figures.recall)})",
        "ROC": show(figures.roc),
        "AP": show(figures.ap),
        "Events": f"{figures.caught} of {figures.events} caught{already}",
        "Delay": f"{delay} (median)",
        "False alarms": f"{figures.false_alarms} ({show(figures.false_alarms_per_10k, '.1f')} in 10,000 normal ticks)",
        "False time": show(figures.false_time, ".2%"),
    }
