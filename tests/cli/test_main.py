import re
import subprocess
import sys

import pytest

from support import plantwatch


def test_the_command_loads_neither_torch_nor_flink_until_it_needs_them():
    modules = "plantwatch.cli.main, plantwatch.broker.client, plantwatch.broker.local"
    script = f"import sys, {modules}; print(sorted(sys.modules.keys() & {{'torch', 'pyflink', 'numba'}}))"
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [("[run]\nparalelism = 2", "unknown field `paralelism`"), ("parallelism = 2", "top level"), ("[run", "not TOML")],
)
def test_a_wrong_settings_file_is_one_line_and_exit_code_2(tmp_path, settings, cause):
    (tmp_path / "settings.toml").write_text(settings)
    done = plantwatch("run", "bundle", "--brokers", "127.0.0.1:1", "--config", tmp_path / "settings.toml", status=2)
    (line,) = done.stderr.splitlines()
    assert cause in line


@pytest.mark.stream
def test_the_demo_catches_most_of_its_faults_and_writes_a_report(tmp_path):
    output = plantwatch("demo", cwd=tmp_path).stdout
    caught, planted = map(int, re.search(r"Faults caught: (\d+) of (\d+)", output).groups())
    assert caught >= 0.75 * planted
    assert output.count("  open  ") >= caught
    assert (tmp_path / "plantwatch-demo.html").exists()
