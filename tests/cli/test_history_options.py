"""The options that every command has for reading a history."""

import re
from pathlib import Path

import pytest
import typer

import plantwatch.ingest.history
from plantwatch.cli.history import HistoryOptions
from plantwatch.cli.main import app
from plantwatch.errors import InputError
from plantwatch.ingest.times import parse_time


@pytest.mark.parametrize("command", ["inspect", "partition", "train", "score", "evaluate", "replay"])
def test_each_option_that_the_reader_names_exists(command):
    sources = Path(plantwatch.ingest.history.__file__).parent.glob("*.py")
    named = {option for path in sources for option in re.findall(r"--[a-z][-a-z]+", path.read_text())}
    parameters = typer.main.get_command(app).commands[command].params
    assert len(named) > 10
    assert named <= {flag for each in parameters for flag in each.opts + each.secondary_opts}


def test_settings_come_from_the_file_and_a_flag_wins(tmp_path, capsys):
    history, config = tmp_path / "history.csv", tmp_path / "settings.toml"
    history.write_text("time,a,b\n01/03/2026 09:00,1,2\n01/03/2026 10:00,1,2\n")
    config.write_text('[history]\nday_first = true\ntimezone = "Europe/Berlin"\nignore_columns = ["b"]\n')
    read = HistoryOptions(config=config, start="2026-03-01 10:00").read(history)
    assert (read.sensors, read.span[0]) == (("a",), parse_time("2026-03-01T09:00Z"))
    assert "note: Left out, as ignored: b" in capsys.readouterr().err
    assert HistoryOptions(config=config, day_first=False).read(history).span[0] == parse_time("2026-01-03T08:00Z")


@pytest.mark.parametrize("line", ["time_zone = 'UTC'", "timezone = 'Mars'", "decimal = ';'", "encoding = 'hex'"])
def test_a_wrong_setting_is_refused(tmp_path, line):
    (tmp_path / "settings.toml").write_text(f"[history]\n{line}\n")
    with pytest.raises(InputError, match=r"time_zone|Mars|decimal|hex"):
        HistoryOptions(config=tmp_path / "settings.toml").read(tmp_path)
