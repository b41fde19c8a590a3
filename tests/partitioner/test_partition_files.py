import json

import pytest

from plantwatch.errors import InputError
from plantwatch.partitioner.locations import read_locations
from plantwatch.partitioner.partitions import Partition, read_partitions, write_partitions


def test_partitions_read_back_as_written_with_a_line_for_each_sensor(tmp_path):
    partitions = (Partition("intake-1", ("FIT101", "Zulauf ü"), "intake"), Partition("plant-1", ("P1",), None))
    write_partitions(partitions, tmp_path / "partitions.json")
    assert read_partitions(tmp_path / "partitions.json") == partitions
    assert '        "Zulauf ü"' in (tmp_path / "partitions.json").read_text("utf-8").splitlines()


def file_of(*partitions):
    return json.dumps({"version": 1, "partitions": [{"name": name, "sensors": list(of)} for name, of in partitions]})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (file_of(("a", "xy"), ("b", "yz")), "`y` twice, in `a` and in `b`"),
        (file_of(("a", "x"), ("a", "y")), "two partitions named `a`"),
        (file_of(("a", "")), "no sensors in `a`"),
        (file_of((" ", "x")), "empty name"),
        (file_of(), "no partitions"),
        ('{"version": 2, "groups": {}}', "upgrade plantwatch"),
        ('{"version": 1, "partitions": [{"name": "a", "sensor": ["x"]}]}', "unknown field `sensor`"),
        ('{"version": 1, "partitions": [', "not a partitions file"),
    ],
)
def test_a_mistake_in_an_edited_file_is_named(tmp_path, text, complaint):
    (tmp_path / "partitions.json").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_partitions(tmp_path / "partitions.json")


@pytest.mark.parametrize("header", ["", "Sensor,Location\r\n"])
def test_locations_are_read_as_a_spreadsheet_saves_them(tmp_path, header):
    (tmp_path / "locations.csv").write_text(f'{header}a, intake\r\n\r\nb,"hall 1, west"\r\nc,\r\nold,x', "utf-8-sig")
    assert read_locations(tmp_path / "locations.csv", ["a", "b", "c"]) == {"a": "intake", "b": "hall 1, west"}


@pytest.mark.parametrize(
    "text", ["Our plant\n\na;intake;\nb;hall 1, west;\n", "No\tLocation\tTag\n1\tintake\ta\n2\thall 1, west\tb\n"]
)
def test_locations_may_have_a_title_other_separators_and_more_columns(tmp_path, text):
    (tmp_path / "locations.csv").write_text(text)
    assert read_locations(tmp_path / "locations.csv", ["a", "b"]) == {"a": "intake", "b": "hall 1, west"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"a,x\nb,y,z", "Row 2"),
        (b"a,x\na,y", "both `x` and `y`"),
        (b"x,a", "none of the history's"),
        (b"a,\xfc", "UTF-8"),
    ],
)
def test_a_mistake_in_the_locations_is_named(tmp_path, content, complaint):
    (tmp_path / "locations.csv").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        read_locations(tmp_path / "locations.csv", ["a", "b"])
