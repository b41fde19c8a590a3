"""A look at a feed's latest messages before a job starts on it."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import cached_property
from statistics import median_low

import numpy as np

from plantwatch.broker.feed import Feed
from plantwatch.errors import InputError
from plantwatch.flink_jobs.sample import Sample, sample_feed
from plantwatch.ingest.messages import MessageSettings
from plantwatch.ingest.times import NEVER

_GLANCE, _LONG_LOOK = 5_000, 200_000  # messages: most topics show a known sensor at once, and a crowded one takes more


class Preview:
    def __init__(self, feed: Feed, sensors: Collection[str], messages: MessageSettings) -> None:
        self.feed, self._sensors, self._messages = feed, sensors, messages

    def settled(self) -> MessageSettings:
        """The settings with each match of names written down. A worker sees too little to notice two for one sensor."""
        if self._sample.conflicts:
            raise InputError(self._sample.conflicts[0])
        return self._sample.settings

    def check_names(self) -> None:
        """A feed with messages must have a reading of the bundle's among the latest."""
        sample = self._sample
        if not self._matches(sample) and (sample.sensors or sample.rejections):
            reason = next(iter(sample.rejections), "").rstrip(".")
            raise InputError(self.mismatch(sample.sensors, reason, sample.better_format))

    def mismatch(self, unknown_names: Sequence[str], reason: str, better_format: str | None = None) -> str:
        if better_format or not unknown_names:
            fix = f"give --format {better_format}" if better_format else "check --format"
            return f"The messages on {self.feed.selection!r} are not readings ({reason}): {fix}."
        theirs = unknown_names[0]
        ours = [*get_close_matches(theirs, self._sensors, 1, 0.3), *self._sensors][0]
        return (
            f"No sensor on {self.feed.selection!r} is in the bundle, which has names such as {ours!r} where the topic "
            f"has {theirs!r}: check --topic, or map the names with --names."
        )

    def newest_time(self) -> int:
        """The time that most of the sensors have reached, so that a stray reading does not count."""
        newest = np.full(len(self._sample.sensors), NEVER)
        np.maximum.at(newest, self._sample.readings["sensor"], self._sample.readings["time"])
        own = [time for name, time in zip(self._sample.sensors, newest.tolist(), strict=True) if name in self._sensors]
        return int(median_low(own or [NEVER]))

    @cached_property
    def _sample(self) -> Sample:
        glance = sample_feed(self.feed, self._messages, self._sensors, _GLANCE + 2 * len(self._sensors))
        return glance if self._matches(glance) else sample_feed(self.feed, self._messages, self._sensors, _LONG_LOOK)

    def _matches(self, sample: Sample) -> bool:
        return any(name in self._sensors for name in sample.sensors)
