"""Times as they are spelt, and clocks that change."""

import time

import pytest

from histories import T0, read, series
from plantwatch.errors import InputError
from plantwatch.ingest.history import HistorySettings, read_history
from plantwatch.ingest.table import tabulate
from plantwatch.ingest.times import parse_time

SPELLINGS = [
    "2026-03-17T13:00:00Z",
    "2026-03-17T14:00:00+01:00",
    "2026-03-17 08:00:00.000 -0500",
    "2026-03-17 13:00:00 UTC",
    "2026/03/17 13:00",
    "20260317T130000Z",
    "20260317130000",
    "17.03.2026 13:00:00,000",
    "17/03/26 13",
    "3/17/2026 1:00:00 PM",
    "17-Mar-26 13:00:00",
    "March 17, 2026 1:00 PM",
    *(T0 // 1000, T0, T0 * 1000, T0 * 10**6, "1.773752400000000000e+09"),
]


@pytest.mark.parametrize("stamp", SPELLINGS)
def test_each_spelling_gives_the_same_instant(tmp_path, stamp):
    assert read(tmp_path, f"time;a\n{stamp};1\n").span == (T0, T0)


@pytest.mark.parametrize("stamp", ["0", "12.5", "1.77375E+12", "13:00:00", "2026-02-30 13:00", "2026-03-17 13:00 CET"])
def test_what_is_no_instant_is_refused_and_never_1970(tmp_path, stamp):
    with pytest.raises(InputError, match=r"row 2.*not a time"):
        read(tmp_path, f"time,a\n{stamp},1\n")


@pytest.mark.parametrize(
    ("stamp", "format"), [("46098.5833333333", "excel"), ("14h00 17|03|2026", "%Hh%M %d|%m|%Y"), (T0 // 1000, "%s")]
)
def test_any_other_spelling_takes_a_format(tmp_path, stamp, format):
    assert read(tmp_path, f"time,a\n{stamp},1\n", time_format=format, timezone="Europe/Berlin").span == (T0, T0)


def test_a_spreadsheets_day_number_names_its_format(tmp_path):
    with pytest.raises(InputError, match="--time-format excel"):
        read(tmp_path, "time,a\n46098.54,1\n")


def test_day_or_month_first_is_asked_unless_some_file_shows_it(tmp_path):
    text = "time,a\n01/03/2026 00:00,1\n"
    with pytest.raises(InputError, match="--day-first or --month-first"):
        read(tmp_path, text)
    assert read(tmp_path, text, day_first=False).span[0] == parse_time("2026-01-03")
    (tmp_path / "later.csv").write_text("time,a\n17/03/2026 00:00,2\n")
    assert read_history(tmp_path).span[0] == parse_time("2026-03-01")


def test_of_a_sensors_readings_at_one_time_the_first_counts(tmp_path):
    history = read(tmp_path, "time,name,value\n" + "".join(f"@0,a,{value}\n" for value in (3, 1, 4, 2, 5)) + "@1,a,9")
    assert tabulate(history).values.tolist() == [[3], [9]]
    assert "the first of a sensor's values at one time counts: 4 readings" in history.notes[1]


CLOCK = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
NIGHT = [(f"2026-10-25 {clock}", number) for number, clock in enumerate(CLOCK)]
ORDERS = {
    "wide": ["time,a,b", *(f"{stamp},{number},{number}" for stamp, number in NIGHT)],
    "newest first": ["time,a,b", *(f"{stamp},{number},{number}" for stamp, number in NIGHT[::-1])],
    "by time": ["time,name,value", *(f"{stamp},{name},{number}" for stamp, number in NIGHT for name in "ab")],
    "by tag": ["time,name,value", *(f"{stamp},{name},{number}" for name in "ab" for stamp, number in NIGHT)],
}


@pytest.mark.parametrize("order", ORDERS)
def test_the_hour_that_comes_twice_is_two_hours(tmp_path, order):
    text = "\n".join(ORDERS[order])
    with pytest.raises(InputError, match="--timezone"):
        read(tmp_path, text)
    found = series(read(tmp_path, text, timezone="Europe/Berlin"), parse_time("2026-10-24T23:30Z"))
    assert found == {name: [(1800 * number, number) for number in range(6)] for name in "ab"}


@pytest.mark.parametrize("machine_zone", ["Europe/Berlin", "Asia/Tokyo"])
def test_only_the_given_zone_counts(tmp_path, monkeypatch, machine_zone):
    text = "time,a\n2026-03-29 02:30:00,1\n"
    try:
        monkeypatch.setenv("TZ", machine_zone)
        time.tzset()
        assert read(tmp_path, text).span[0] == parse_time("2026-03-29T02:30Z")
        with pytest.raises(InputError, match="skipped 2026-03-29 02:30:00"):
            read(tmp_path, text, timezone="Europe/Berlin")
    finally:
        monkeypatch.undo()
        time.tzset()


@pytest.mark.parametrize("text", ["2026-03-17 14:00", "2026-03-17T13:00Z", str(T0)])
def test_a_time_beside_the_file_is_on_its_clock_unless_it_names_a_zone(text):
    assert HistorySettings(timezone="Europe/Berlin").parse_time(text) == T0


def test_a_span_leaves_out_its_end(tmp_path):
    history = read(tmp_path, "time,a\n@0,1\n@1,2\n@2,3\n")
    assert series(history.between(T0 + 1000, T0 + 2000)) == {"a": [(1, 2)]}
    with pytest.raises(InputError, match="runs from 2026-03-17T13:00:00Z to 2026-03-17T13:00:02Z"):
        history.between(T0 + 5000, None)
