"""Values, qualities and labels."""

import pytest

from histories import read, series
from plantwatch.errors import InputError


def values(history):
    return {name: [value for _, value in readings] for name, readings in series(history).items()}


def column(cells):
    return "".join(f"@{second},{cell}\n" for second, cell in enumerate(cells))


def test_states_are_values_and_only_a_faults_cell_is_missing(tmp_path):
    text = "tag,time,value\nP101,@0,On\nP101,@1,Off\nFIT101,@0,1.5\nFIT101,@1,I/O Timeout\nFIT101,@2,2\n"
    history = read(tmp_path, text)
    assert values(history) == {"FIT101": [1.5, None, 2], "P101": [1, 0]}
    assert "1 cell in FIT101 (1, such as 'I/O Timeout')" in history.notes[-1]


def test_false_and_zero_are_not_missing(tmp_path):
    assert values(read(tmp_path, "time,P101\n" + column(["true", "false", 1, 0]))) == {"P101": [1, 0, 1, 0]}


@pytest.mark.parametrize("cell", ["NaN", "Infinity", "-inf", "#DIV/0!", "about 1.75", "01.05.2026 x"])
def test_what_is_no_number_is_missing_and_counted(tmp_path, cell):
    history = read(tmp_path, "time,a\n" + column([cell, 1.5, 2]))
    assert values(history) == {"a": [None, 1.5, 2]}
    assert "1 cell in a" in history.notes[-1]


def test_a_sites_own_states_are_left_out_until_they_are_given(tmp_path):
    text = "time,a,b,mode\n@0,1,1,Auto\n@1,2,2,Hand\n"
    assert "Left out, as no number or known state: mode" in read(tmp_path, text).notes
    assert values(read(tmp_path, text, states={"auto": 2, "HAND": 1}))["mode"] == [2, 1]


def test_an_empty_column_is_named_and_blanks_are_counted(tmp_path):
    history = read(tmp_path, "time,a,void\n@0,1,\n@1,,\n@2,3,\n")
    assert series(history) == {"a": [(0, 1), (2, 3)]}
    assert history.notes[1:] == ("Left out, as no value: void", "Blank, so the last value holds: 1 cell in a (1)")


@pytest.mark.parametrize(
    "qualities",
    [("Good", "good", "Uncertain", "Bad"), (0, "0xC0", "0x40900000", "0x808D0000"), (192, 216, 64, 0)],
    ids=["words", "OPC UA", "OPC DA"],
)
@pytest.mark.parametrize(
    ("header", "row"), [("time,name,value,Quality", "a,5"), ("time,a,Quality", "5"), ("time,a,a Quality", "5")]
)
def test_a_value_of_bad_quality_is_missing_and_quality_is_no_sensor(tmp_path, header, row, qualities):
    history = read(tmp_path, header + "\n" + column(f"{row},{quality}" for quality in qualities))
    assert values(history) == {"a": [5, 5, None, None]}
    assert history.notes[-1] == "Missing, as of bad quality: 2 cells in a (2)"


@pytest.mark.parametrize("name", ["label", "Normal/Attack", "ATT_FLAG", "anomaly", "is_anomaly", "class"])
def test_a_label_is_never_a_sensor(tmp_path, name):
    history = read(tmp_path, f"time,a,{name}\n" + column(["1,Normal", "2,Attack", "3,A ttack", "4,0.0", "5,1"]))
    assert history.sensors == ("a",)
    assert history.labels.anomalous.tolist() == [False, True, True, False, True]


def test_an_unclear_label_is_refused_with_its_place_only_when_it_is_needed(tmp_path):
    history = read(tmp_path, "time,a,y\n@0,1,0\n@1,2,maybe\n", label_column="y")
    assert values(history) == {"a": [1, 2]}
    with pytest.raises(InputError, match="column 'y' in row 3 has 'maybe'"):
        _ = history.labels
