"""The commands in the manual and in the deployment files."""

import re
import shlex
from pathlib import Path

import msgspec
import pytest
import typer

from plantwatch.cli.main import app
from support import plantwatch

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    lines = [shlex.split(line, comments=True) for block in blocks for line in block.replace("\\\n", "").splitlines()]
    return [words[1:] for words in lines if words and words[0].endswith("plantwatch")]


def deployed_commands():
    services = msgspec.yaml.decode((ROOT / "docker-compose.yml").read_bytes())["services"].values()
    commands = [shlex.split(service.get("command", "kafka")) for service in services]
    manifest = msgspec.yaml.decode((ROOT / "deploy/flink-deployment.yaml").read_bytes())
    return [*(words[1:] for words in commands if words[0] == "plantwatch"), manifest["spec"]["job"]["args"][2:]]


@pytest.mark.parametrize(
    "words", [*(c for page in PAGES for c in commands_of(page)), *deployed_commands()], ids=" ".join
)
def test_every_command_has_the_options_that_are_shown(words):
    name, *arguments = words
    assert typer.main.get_command(app).commands[name].make_context(name, arguments).args == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_steps_for_ones_own_plant_lead_to_alarms(brokers, topic, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    plantwatch("generate", "--sensors", 20, "--ticks", 6000, "--faults", 6, "--out", tmp_path / "history.csv")
    ours = {"localhost:9092": brokers, "readings": topic, "alarms": f"{topic}-alarms"}
    for name, *arguments in commands_of(ROOT / "docs/your-plant.md"):
        done = plantwatch(name, *(ours.get(word, word) for word in arguments), cwd=tmp_path)
    assert " open " in done.stdout
    assert (tmp_path / "report.html").exists()
