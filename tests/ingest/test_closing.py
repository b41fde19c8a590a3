"""The stream's ticks, against the same readings as a file and against cases worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantwatch.ingest.closing import BUFFERED_TICKS, Moment, TickCloser
from plantwatch.ingest.grid import Grid
from plantwatch.ingest.readings import make_readings
from plantwatch.ingest.ticks import WideTable
from plantwatch.ingest.times import FOREVER, NEVER, parse_time

T0 = parse_time("2026-03-02T08:00:00Z")
YEAR_2099 = (parse_time("2099-01-01") - T0) / 1000
LATENESS = 5


def grid_of(partitions=1, sensors=3, hold=10):
    names = tuple(tuple(f"p{row}s{column}" for column in range(sensors)) for row in range(partitions))
    return Grid(1000, names, np.full((partitions, sensors), hold * 1000), np.full(partitions, hold * 1000))


def readings_of(rows):
    """From (sensor, time, value, arrival), with times in seconds from T0."""
    sensor, time, value, arrival = np.array(rows, float).reshape(-1, 4).T
    readings = make_readings(sensor.astype(int), T0 + np.rint(time * 1000).astype(int), value)
    readings["arrival"] = T0 + np.rint(arrival * 1000)
    return readings


def rows_of(runs):
    return {
        (partition, (start - T0) // 1000 + tick): [None if np.isnan(value) else value for value in values]
        for run in runs
        for partition, start, table in zip(*(field.tolist() for field in run[:3]), strict=True)
        for tick, values in enumerate(table)
    }


class Stream:
    def __init__(self, grid=None):
        self.grid = grid or grid_of()
        self.closer, self.table = TickCloser(self.grid), WideTable(self.grid)
        self.rows, self.too_early = {}, []

    def feed(self, rows, watermark, idle_until=NEVER):
        self.closer.add(readings_of(rows))
        watermark = watermark if watermark in (NEVER, FOREVER) else T0 + round(watermark * 1000)
        verdict = self.closer.close(Moment(watermark, LATENESS * 1000, idle_until))
        closed = rows_of(self.table.extend(verdict.readings, verdict.effective))
        assert not closed.keys() & self.rows.keys()
        self.rows |= closed
        self.too_early += verdict.too_early["value"].tolist()
        return [tick for _, tick in closed]

    def live(self, rows):
        for row in sorted(rows, key=lambda row: row[3]):
            self.feed([row], row[3] - 0.001)
        return self

    def finish(self):
        self.feed([], FOREVER)
        assert self.closer.waiting == 0
        return self.rows

    def restarted(self):
        other = Stream(self.grid)
        other.closer.restore(self.closer.snapshot())
        other.table.restore(self.table.snapshot())
        other.rows, other.too_early = self.rows, self.too_early
        return other


def steady(ticks, sensors=range(3), delay=0.1):
    return [(sensor, tick, tick, tick + delay) for tick in ticks for sensor in sensors]


@pytest.fixture
def running():
    stream = Stream().live(steady(range(10)))
    assert max(stream.rows) == (0, 9)
    return stream


def test_a_complete_tick_closes_at_once(running):
    assert running.feed(steady([10], [0, 1]), NEVER) == []
    assert running.feed(steady([10], [2]), NEVER) == [10]


def test_an_incomplete_tick_waits_for_the_lateness_and_holds_the_last_value(running):
    assert running.feed(steady([10], [0, 1]), 15.0) == []
    assert running.feed([], 15.1) == [10]
    assert running.rows[0, 10] == [10, 10, 9]


def test_a_complete_tick_waits_for_the_one_before_it(running):
    assert running.feed(steady([11]), 11.1) == []
    assert running.feed(steady([10], delay=2), 12) == [10, 11]


def test_a_late_reading_misses_its_tick_but_sets_the_held_value(running):
    rows = running.live([*steady(range(10, 20), [0, 1]), (2, 10, 77, 16.5)]).finish()
    assert [rows[0, tick][2] for tick in (10, 11, 12, 19)] == [9, 9, 77, 77]


def test_a_late_reading_does_not_replace_a_newer_one(running):
    rows = running.live([*steady(range(10, 20), [0, 1]), (2, 3, 77, 11)]).finish()
    assert rows[0, 19][2] == 9


def test_stored_readings_flushed_behind_the_present_are_late_in_a_backlog_too(running):
    backlog = steady(range(30, 40)) + steady(range(10, 30), delay=30)
    assert running.feed(backlog, FOREVER) == [*range(10, 20), *range(30, 40)]
    assert running.rows[0, 19] == [9, 9, 9]


def test_a_dead_sensor_stops_delaying_complete_ticks(running):
    running.live(steady(range(10, 100), [0, 1]))
    assert running.feed(steady([100], [0, 1]), 100.1)[-1] == 100
    assert running.rows[0, 100] == [100, 100, None]


def test_a_pause_invents_no_tick_and_makes_nothing_late(running):
    assert running.feed([], 600, idle_until=FOREVER) == []
    rows = running.live(steady(range(10, 13), delay=600)).finish()
    assert [rows[0, tick] for tick in (10, 11, 12)] == [[10] * 3, [11] * 3, [12] * 3]


@pytest.mark.parametrize("ahead", [86_400, YEAR_2099])
def test_a_lone_reading_far_ahead_is_set_aside(running, ahead):
    running.feed([(0, ahead, -1, 9.5)], 60, idle_until=FOREVER)
    assert running.too_early == [-1]
    assert max(running.live(steady([10], delay=60)).rows) == (0, 10)


def test_a_first_reading_far_ahead_does_not_set_the_time():
    stream = Stream()
    stream.feed([(0, YEAR_2099, -1, 0)], 60, idle_until=FOREVER)
    assert (stream.too_early, stream.rows) == ([-1], {})


def test_a_leap_that_the_others_follow_is_a_gap(running):
    rows = running.live(steady(range(86_400, 86_403), delay=10 - 86_400)).finish()
    assert running.too_early == []
    assert [tick for _, tick in rows] == [*range(20), 86_400, 86_401, 86_402]


def test_one_fast_clock_makes_no_other_sensor_late():
    fast = [(2, tick + 300, -1, tick) for tick in range(30)]
    rows = Stream().live(steady(range(30), [0, 1], delay=0.5) + fast).rows
    assert [rows[0, tick][:2] for tick in range(20)] == [[tick, tick] for tick in range(20)]
    assert max(rows) < (0, 30)


def test_an_idle_topic_closes_the_ticks_of_sensors_that_report_only_changes(running):
    assert running.feed([(0, 15, 15, 9.2), (0, 19, 19, 9.2)], 14.3) == []
    assert running.feed([], 14.3, idle_until=FOREVER) == list(range(10, 20))


def traffic(seed, greatest_delay):
    """Two partitions with jitter, dropouts, a gap and duplicates, in order of arrival."""
    random = np.random.default_rng(seed)
    ticks = [*range(40), *range(70, 90)]
    keep, jitter = random.choice([1, 0.97, 0.4]), random.choice([0, 900])
    times = [(sensor, tick - random.integers(jitter + 1) / 1000) for tick in ticks for sensor in range(8)]
    sent = [(sensor, time, random.normal()) for sensor, time in times if random.random() < keep]
    sent += [sent[index] for index in random.integers(len(sent), size=20)]
    return sorted([(*row, round(row[1] + random.uniform(0, greatest_delay), 3)) for row in sent], key=lambda r: r[3])


def read_unevenly(rows, seed):
    """As a backlog over three Kafka partitions, in batches of any size, with restarts."""
    random = np.random.default_rng(seed)
    homes = random.integers(3, size=len(rows))
    unread = [[row for row, home in zip(rows, homes, strict=True) if home == number] for number in range(3)]
    stream = Stream(grid_of(2, 4))
    while any(unread):
        number, size = random.integers(3), random.integers(1, 80)
        batch, unread[number] = unread[number][:size], unread[number][size:]
        stream.feed(batch, min((queue[0][3] - 0.001 for queue in unread if queue), default=NEVER))
        stream = stream.restarted() if random.random() < 0.2 else stream
    return stream.finish()


@given(st.integers(0, 2**32))
def test_readings_shuffled_within_the_lateness_give_the_ticks_of_a_file(seed):
    rows = traffic(seed, LATENESS - 1)
    assert read_unevenly(rows, seed) == rows_of(WideTable(grid_of(2, 4)).extend(readings_of(rows)))


@given(st.integers(0, 2**32))
def test_a_backlog_read_unevenly_gives_the_ticks_of_live_traffic_late_readings_too(seed):
    # Each tick has one punctual reading: a tick that is late as a whole has a test of its own.
    punctual = [(sensor, tick, 0.0, tick) for tick in [*range(40), *range(70, 90)] for sensor in (0, 4)]
    rows = sorted(punctual + [row for row in traffic(seed, LATENESS + 3) if row[0] % 4], key=lambda row: row[3])
    assert read_unevenly(rows, seed) == Stream(grid_of(2, 4)).live(rows).finish()


def test_a_setpoint_resent_under_an_hour_old_time_is_held_and_stalls_nothing():
    resent = [(2, -3600, 7, second + 0.2) for second in range(0, 100, 5)]
    stream = Stream().live(steady(range(100), sensors=range(2)) + resent)
    assert (0, 98) in stream.rows
    assert [stream.rows[0, tick][2] for tick in range(10, 99)] == [7] * 89


def test_a_bad_reading_under_the_last_good_time_is_missing():
    rows = Stream().live(steady(range(30)) + steady(range(30, 40), range(2)) + [(2, 29, np.nan, 36.5)]).finish()
    assert (rows[0, 30][2] is None, rows[0, 38][2] is None) == (False, True)


def test_a_sensor_that_runs_beyond_the_limit_of_buffered_ticks_is_set_aside(running):
    running.feed([(0, tick, tick, 10) for tick in range(1000, BUFFERED_TICKS + 5000, 1000)], watermark=30)
    assert running.too_early == [BUFFERED_TICKS + ahead for ahead in (2000, 3000, 4000)]
