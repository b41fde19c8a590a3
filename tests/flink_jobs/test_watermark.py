import numpy as np

from plantwatch.flink_jobs.watermark import Position, Watermark
from plantwatch.ingest.times import NEVER


def read_up_to(**arrivals):
    watermark = Watermark({"p0": Position(0), "p1": Position(0)})
    watermark.advance({name: Position.after(9, np.array(times)) for name, times in arrivals.items()})
    return watermark


def test_the_slowest_kafka_partition_sets_it_however_long_it_lags():
    watermark = read_up_to(p0=[5000], p1=[1000])
    for now in (0, 60_000, 120_000):
        watermark.check({"p0": True, "p1": False}, now)
    assert watermark.value == 1000


def test_an_empty_kafka_partition_holds_it_only_until_the_broker_says_so():
    watermark = read_up_to(p0=[5000])
    assert watermark.value == NEVER
    watermark.check({"p0": False, "p1": True}, 0)
    watermark.check({"p0": False, "p1": True}, 250)
    assert watermark.value == 5000


def test_one_fast_clock_does_not_hurry_it():
    assert read_up_to(p0=[1000, 301_000, 1002], p1=[1000, 301_000, 1002]).value == 1002


def test_it_runs_on_while_the_topic_is_idle_and_not_through_an_outage():
    watermark, idle = read_up_to(p0=[5000], p1=[1000]), {"p0": True, "p1": True}
    watermark.check(idle, 0)
    watermark.check(idle, 3000)
    assert watermark.value == 8000
    watermark.check({}, 4000)
    watermark.check(idle, 64_000)
    assert watermark.value == 5000
