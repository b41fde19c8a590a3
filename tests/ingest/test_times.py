import pytest

from plantwatch.errors import InputError
from plantwatch.ingest.times import format_duration, format_time, parse_duration, parse_time


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-02T08:00:00Z",
        "2026-03-02 08:00:00",
        "2026-03-02T09:00:00.000+01:00",
        "2026-03-02T08:00:00.0000000Z",
        "1772438400",
        "1772438400000",
        "1772438400000000",
        "1772438400000000000",
    ],
)
def test_spellings_of_one_instant_agree(text):
    assert parse_time(text) == 1772438400000


@pytest.mark.parametrize("text", ["", "soon", "01/02/2026", "17", "1969-12-31", "9999-01-01", "1" * 30])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(InputError, match="is not a time"):
        parse_time(text)


def test_milliseconds_are_written_only_where_there_are_some():
    assert format_time(1772438400000) == "2026-03-02T08:00:00Z"
    assert format_time(1772438400250) == "2026-03-02T08:00:00.250Z"


@pytest.mark.parametrize(
    ("text", "milliseconds", "written"),
    [("500ms", 500, "500ms"), ("10", 10_000, "10s"), ("5 min", 300_000, "5m"), ("1.5H", 5_400_000, "1.5h")],
)
def test_durations(text, milliseconds, written):
    assert parse_duration(text) == milliseconds
    assert format_duration(milliseconds) == written


@pytest.mark.parametrize("text", ["", "0s", "-1s", "5 fortnights"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(InputError, match="is not a duration"):
        parse_duration(text)
