import numpy as np
import pytest

from plantwatch.errors import InputError
from plantwatch.generator import pacing
from plantwatch.ingest.readings import make_readings


class Clock:
    now = 100.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(pacing, "time", Clock())
    return pacing.time


def chunks(*times):
    return [make_readings(np.zeros(len(each)), each, np.zeros(len(each))) for each in times]


def seconds_when_sent(pieces, clock):
    return [clock.now - 100 for piece in pieces for _ in piece]


def test_a_rate_spreads_readings_evenly_across_chunks(clock):
    paced = pacing.at_rate(chunks([0, 0, 0], [], [0, 0]), rate=4)
    assert seconds_when_sent(paced, clock) == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.01)


def test_a_speed_keeps_the_proportions_of_the_history(clock):
    paced = pacing.at_speed(chunks([5000, 5000, 6000], [65_000]), speed=10, start=5000)
    assert seconds_when_sent(paced, clock) == pytest.approx([0, 0, 0.1, 6], abs=0.01)


def test_a_sender_that_fell_behind_catches_up(clock):
    paced = pacing.at_rate(chunks([0] * 100), rate=10)
    next(paced)
    clock.sleep(5.05)
    assert len(next(paced)) == 50


@pytest.mark.parametrize("rate", [0, -1, float("nan")])
def test_a_rate_that_would_send_nothing_is_refused(rate):
    with pytest.raises(InputError, match="above zero"):
        pacing.at_rate([], rate)
