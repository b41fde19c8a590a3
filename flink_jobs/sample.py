"""A bounded sample of a feed's newest messages, and what the settings make of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from plantwatch.broker.feed import Feed
from plantwatch.errors import InputError
from plantwatch.ingest.messages import Decoded, MessageDecoder, MessageSettings
from plantwatch.ingest.messages.formats import PRESETS
from plantwatch.ingest.messages.names import match_names
from plantwatch.ingest.readings import Readings

_BYTES = 64 * 2**20
_PROBE = 10  # messages of each Kafka partition that tell their size
_TRIAL = 300  # messages on which other formats are tried
_LISTED = 5

Record = Any  # kafka-python's


class Sample(NamedTuple):
    sensors: list[str]  # the bundle's name where there is one, and else the stream's
    readings: Readings  # with `sensor` an index into them, in the order of their Kafka timestamps
    messages: int
    rejections: dict[str, int]  # messages, by one example of each kind of reason, commonest first
    better_format: str | None  # a preset that fits the messages where the settings do not
    conflicts: list[str]  # sensors that two of the stream's would feed. No job should start with any
    notes: list[str]  # all of the above that a user should hear, as sentences
    settings: MessageSettings  # with the matches of names written down, so that all workers make the same


def sample_feed(
    feed: Feed,
    settings: MessageSettings,
    sensors: Collection[str] = (),
    messages: int = 100_000,
) -> Sample:
    """`sensors` are a bundle's, if there is one. Readings of other sensors are in the sample all the same."""
    records = sorted(_newest(feed, messages), key=lambda record: record.timestamp)
    streamed, decoded = _decode(records, settings)
    readings = decoded.readings
    readings["arrival"] = np.array([record.timestamp for record in records], np.int64)[decoded.positions]

    matches = match_names(settings, streamed, sensors)
    known = set(sensors)
    watched = [not known or matches.sensors[name] in known for name in streamed]
    mixed, doubts = _shared_names(records, settings, streamed, readings, watched)
    names = {name: index for index, name in enumerate(dict.fromkeys(matches.sensors.values()))}
    readings["sensor"] = np.array([names[matches.sensors[name]] for name in streamed], np.int32)[readings["sensor"]]

    rejections, conflicts = _by_kind(decoded.rejected.values()), matches.conflicts + mixed
    better = _better_format(records, settings) if rejections else None
    notes = [f"Read {len(records):,} messages as {settings.format}, with {len(readings):,} readings."]
    notes += [f"Rejected {count:,} like this: {reason}" for reason, count in list(rejections.items())[:_LISTED]]
    notes += [f"The messages look like --format {better}."] if better else []
    notes += conflicts[:_LISTED] + doubts[:_LISTED]
    return Sample(list(names), readings, len(records), rejections, better, conflicts, notes, matches.settings)


def _newest(feed: Feed, messages: int) -> list[Record]:
    filled = [records for records in feed.last_messages(_PROBE).values() if records]
    if not filled:
        return []
    size = fmean(len(record.value or b"") for records in filled for record in records)
    count = min(messages, _BYTES / max(size, 1)) / len(filled)
    return [record for records in feed.last_messages(max(int(count), 1)).values() for record in records]


def _decode(records: list[Record], settings: MessageSettings) -> tuple[list[str], Decoded]:
    decoder = MessageDecoder(settings, None)
    arrivals = np.array([record.timestamp for record in records], np.int64)
    decoded = decoder.decode([record.value for record in records], arrivals, [record.key for record in records])
    return list(decoder.sources), decoded


def _by_kind(reasons: Iterable[str]) -> dict[str, int]:
    examples: dict[str, str] = {}
    kinds = (examples.setdefault(re.sub(r"'.*'|\".*\"|[\d.]+", "", reason), reason) for reason in reasons)
    return dict(Counter(kinds).most_common())


def _better_format(records: list[Record], settings: MessageSettings) -> str | None:
    trial = records[:: len(records) // _TRIAL + 1]

    def misfit(candidate: MessageSettings) -> int:
        decoded = _decode(trial, candidate)[1]
        wholly_rejected = decoded.rejected.keys() - decoded.positions.tolist()
        return len(decoded.rejected) + 2 * len(wholly_rejected)

    misfits = {preset: misfit(MessageSettings(preset, states=settings.states)) for preset in PRESETS}
    best = min(misfits, key=misfits.__getitem__)
    return best if 2 * misfits[best] < misfit(settings) else None


def _shared_names(
    records: list[Record], settings: MessageSettings, names: list[str], readings: Readings, watched: list[bool]
) -> tuple[list[str], list[str]]:
    """Names that several senders use at once: those whose values contradict each other, and the others."""
    format = settings.resolve()
    try:
        senders, scoped = _decode(records, replace(settings, scope=format.sender + format.scope))
    except InputError:  # the settings have moved the readings away from the preset's senders
        return [], []
    if len(senders) == len(names) or len(scoped.readings) != len(readings):
        return [], []
    table = pl.DataFrame({field: readings[field] for field in ("sensor", "time", "value")})
    table = table.with_columns(sender=scoped.readings["sensor"]).filter(np.array(watched)[readings["sensor"]])
    at_once = table.drop_nans().group_by("sensor", "time").agg(pl.col("sender", "value").n_unique())
    contradicted = set(at_once.filter(pl.col("sender") > 1, pl.col("value") > 1)["sensor"])
    spans = table.group_by("sensor", "sender").agg(first=pl.min("time"), last=pl.max("time"))
    spans = spans.sort("sensor", "first", "sender").with_columns(
        pl.col("sender", "last").shift().over("sensor").name.suffix("_before")
    )
    overlaps = spans.filter(pl.col("first") <= pl.col("last_before")).unique(
        "sensor", keep="first", maintain_order=True
    )
    found: dict[bool, list[str]] = defaultdict(list)
    for sensor, one, other in overlaps.select("sensor", "sender_before", "sender").iter_rows():
        found[sensor in contradicted].append(
            f"{names[sensor]!r} comes both as {senders[one]!r} and as {senders[other]!r}: "
            f"tell them apart with `scope`, from among {list(format.sender)}."
        )
    return found[True], found[False]
