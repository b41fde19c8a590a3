import pytest

from plantwatch.cli.messages import Format, message_settings
from plantwatch.errors import InputError
from plantwatch.ingest.messages import MessageSettings
from plantwatch.ingest.messages.formats import PRESETS


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def test_a_flag_wins_over_the_settings_file(write):
    config = write("plant.toml", '[messages]\nformat = "kepware"\ngood = [0, "Good", true]\nnames = {a = "b"}')
    assert message_settings(config) == MessageSettings("kepware", good=(0, "Good", True), names={"a": "b"})
    settings = message_settings(config, "sparkplug", write("names.csv", "c,d"))
    assert (settings.format, settings.names) == ("sparkplug", {"c": "d"})


@pytest.mark.parametrize(
    "text", ["ns=2;s=A,FIT101\nB, P101\n\n", '\ufeff"ns=2;s=A";FIT101\r\nB;P101\r\n', "ns=2;s=A\tFIT101\nB\tP101"]
)
def test_a_table_of_names_is_read_as_spreadsheets_write_it(write, text):
    assert message_settings(None, names=write("names.csv", text)).names == {"ns=2;s=A": "FIT101", "B": "P101"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,b\nc\n", "Line 2 .* two names"), ("a,b\na,c", "Line 2 .* second name"), ("", "empty"), (b"\xe4,b", "UTF-8")],
)
def test_a_wrong_table_is_refused_with_its_cause(write, text, cause):
    with pytest.raises(InputError, match=cause):
        message_settings(None, names=write("names.csv", text))


def test_the_help_lists_every_preset():
    assert all(preset in Format.__metadata__[0].help for preset in PRESETS)
