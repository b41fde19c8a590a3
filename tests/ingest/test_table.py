"""The ticks that a history makes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from histories import T0, long
from plantwatch.ingest.columns import take_columns
from plantwatch.ingest.table import history_ticks, infer_period, tabulate

NAN = np.nan


def test_a_tick_takes_the_latest_reading_at_or_before_it_and_the_first_of_equals():
    history = long(
        [(0.2, "a", 1), (0.9, "a", 2), (1.001, "a", 3), (3, "a", 4), (3, "a", 5), (2, "b", 6), (3, "b", None)]
    )
    table = tabulate(history, 1000)
    assert table.times.tolist() == [T0 + 1000, T0 + 2000, T0 + 3000]
    assert_array_equal(table.values, [[2, NAN], [3, 6], [4, NAN]])


def test_a_value_holds_three_times_as_long_as_it_ever_stayed_unchanged():
    flow = [(second, "flow", second) for second in range(200)]
    table = tabulate(long(flow + [(second, "valve", second // 40 % 2) for second in range(200)]))
    assert table.sensor_hold.tolist() == [10_000, 120_000]
    ticks = next(history_ticks(long([*flow, (0, "valve", 1)]), table.grid([["flow", "valve"]])))
    assert_array_equal(ticks.values[0, 119:123, 1], [1, 1, NAN, NAN])


def test_an_outage_is_a_gap_and_teaches_no_hold():
    table = tabulate(long([(second, "a", second) for second in [*range(300), *range(5000, 5300)]]))
    assert ((table.times - T0) // 1000).tolist() == [*range(310), *range(5000, 5300)]


def test_where_chunks_end_changes_no_tick(monkeypatch):
    random = np.random.default_rng(0)
    rows = [(random.uniform(0, 90), name, random.normal()) for name in "abcde" * 200]
    whole = tabulate(long(rows), 1000)
    monkeypatch.setattr("plantwatch.ingest.history.spool._MARK_CELLS", 1)
    monkeypatch.setattr("plantwatch.ingest.history.spool._WINDOW_CELLS", 7)
    monkeypatch.setattr("plantwatch.ingest.table._RUN_CELLS", 3)
    assert_array_equal(tabulate(long(rows), 1000).values, whole.values)


def test_a_table_in_a_temporary_file_is_the_same_table(monkeypatch):
    random = np.random.default_rng(0)
    seconds = [second for second in [*range(700), *range(9000, 9100)] if random.random() < 0.9]
    history = long([(second, name, random.normal()) for second in seconds for name in "abc"])
    whole = tabulate(history)
    monkeypatch.setattr("plantwatch.ingest.columns._MEMORY_CELLS", 100)
    monkeypatch.setattr("plantwatch.ingest.table._RUN_CELLS", 100)
    table = tabulate(history)
    assert table.values.mapping
    for field in ("times", "values", "sensor_hold", "readings"):
        assert_array_equal(getattr(table, field), getattr(whole, field))
    table.values[:, 2][5] = 7
    assert take_columns(table.values, np.array([2, 0]))[5].tolist() == [7, whole.values[5, 0]]


def test_sparse_readings_make_their_ticks_a_bounded_number_at_a_time(monkeypatch):
    monkeypatch.setattr("plantwatch.ingest.table._RUN_CELLS", 500)
    history = long([(second, f"s{second % 50}", second) for second in range(2000)])
    sizes = [ticks.values.size for ticks in history_ticks(history, tabulate(history, 1000).grid([history.sensors]))]
    assert (max(sizes), sum(sizes)) == (2000, 100_000)


@pytest.mark.parametrize(
    ("seconds", "period"),
    [
        (np.arange(300) * 7, 7_000),
        (np.arange(300) * 10 + np.random.default_rng(0).uniform(0, 0.5, 300), 10_000),
        (np.arange(300) + np.random.default_rng(0).integers(3, size=300) / 1000, 1_000),
        (np.flatnonzero(np.random.default_rng(0).random(3000) < 0.25) * 60, 60_000),
    ],
    ids=["unusual", "jitter", "slight jitter", "on change"],
)
def test_the_period_is_inferred(seconds, period):
    assert infer_period(long([(second, "a", 1) for second in seconds.tolist()])) == period
