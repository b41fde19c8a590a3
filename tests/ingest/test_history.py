"""History files, and the ticks that they make."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from plantwatch.errors import InputError
from plantwatch.ingest import history as history_module
from plantwatch.ingest.history import from_frame, read_history
from plantwatch.ingest.table import history_ticks, infer_period, tabulate

T0 = 1772438400000
NAN = np.nan
WIDE = "time,P101,FIT101\n2026-03-02T08:00:00Z,1,2.5\n2026-03-02T08:00:01Z,,2.6\n2026-03-02T08:00:02Z,0,2.7\n"
LONG = f"""timestamp,name,value,location
{T0 + 2000},P101,false,intake
{T0},P101,true,intake
{T0},FIT101,2.5,
{T0 + 1000},FIT101,2.6,
{T0 + 2000},FIT101,2.7,
"""


def read(tmp_path, text):
    (tmp_path / "history.csv").write_text(text, newline="")
    return read_history(tmp_path / "history.csv")


def long(rows):
    """From (seconds after T0, name, value)."""
    rows = [(T0 + round(seconds * 1000), name, value) for seconds, name, value in rows]
    return from_frame(pl.DataFrame(rows, {"timestamp": pl.Int64, "name": pl.String, "value": pl.Float64}, orient="row"))


def assert_is_the_sample(history):
    table = tabulate(history)
    assert (table.period, table.sensors) == (1000, ("FIT101", "P101"))
    assert table.times.tolist() == [T0, T0 + 1000, T0 + 2000]
    assert table.values.tolist() == [[2.5, 1], [2.6, 1], [2.7, 0]]


@pytest.mark.parametrize("text", [WIDE, LONG, "\ufeff" + WIDE.replace("\n", "\r\n").replace("time", "Time") + ",,\r\n"])
def test_wide_and_long_csv_give_the_same_ticks(tmp_path, text):
    assert_is_the_sample(read(tmp_path, text))


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_parquet_gives_the_same_ticks(tmp_path, zone):
    times = pl.Series([datetime(2026, 3, 2, 9 if zone else 8, 0, second) for second in range(3)])
    frame = pl.DataFrame({"FIT101": [2.5, 2.6, 2.7], "at": times.dt.replace_time_zone(zone), "P101": [1, None, 0]})
    frame.write_parquet(tmp_path / "history.parquet")
    assert_is_the_sample(read_history(tmp_path / "history.parquet"))


def test_a_long_file_gives_locations(tmp_path):
    assert read(tmp_path, LONG).locations == {"P101": "intake"}


def test_a_label_is_never_a_sensor(tmp_path):
    history = read(tmp_path, f"time,a,Label\n{T0 + 1000},1,A ttack\n{T0},2,Normal\n")
    assert history.sensors == ("a",)
    assert history.labels.anomalous.tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,a\n", "needs a header"),
        (WIDE.replace("2.6", "broken"), "column 'FIT101' has 'broken' in row 2"),
        (WIDE.replace("2026-03-02T08:00:01Z", "noon"), "column 'time' has 'noon' in row 2"),
        (WIDE.replace("2026-03-02T08:00:01Z", ""), "column 'time' has a blank in row 2"),
        (WIDE.replace("P101", "FIT101"), "2 columns are called 'FIT101'"),
        (LONG.replace("FIT101,2.6", ",2.6"), "column 'name' is blank in row 4"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_place(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_span_leaves_out_its_end(tmp_path):
    history = read(tmp_path, WIDE)
    assert history.between(T0 + 1000, T0 + 2000).span == (T0 + 1000, T0 + 1000)
    with pytest.raises(InputError, match="runs from 2026-03-02T08:00:00Z to 2026-03-02T08:00:02Z"):
        history.between(T0 + 5000, None)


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
    history = long([(random.uniform(0, 90), name, random.normal()) for name in "abcde" * 200])
    whole = tabulate(history, 1000)
    monkeypatch.setattr(history_module, "_CHUNK_READINGS", 1)
    assert_array_equal(tabulate(history, 1000).values, whole.values)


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
