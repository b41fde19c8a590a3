"""What the commands share: common options, the settings file, and the consoles."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

import msgspec
import typer
from rich.console import Console
from rich.text import Text

from plantwatch.errors import InputError

SECTIONS = ("history", "messages", "partition", "train", "run")

HistoryPath = Annotated[
    Path, typer.Argument(metavar="HISTORY", help="A CSV, Parquet or Excel file, a folder of them, or a pattern.")
]
BundlePath = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A folder written by `plantwatch train`.")]
Brokers = Annotated[str, typer.Option(metavar="HOST:PORT", help="Kafka's bootstrap servers, separated by commas.")]
KafkaConfig = Annotated[
    Path | None,
    typer.Option(metavar="FILE", envvar="PLANTWATCH_KAFKA_CONFIG", help="Kafka client properties, for TLS and SASL."),
]
Topic = Annotated[str, typer.Option(help="The topic of readings.")]
AlarmTopic = Annotated[str, typer.Option(help="The topic of alarms.")]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings. A flag wins over it.")]
Downtimes = Annotated[
    list[str] | None,
    typer.Option("--downtime", metavar="RULE", help="START/END or 'P101 == 0': neither learnt nor scored. Repeatable."),
]
Device = Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="By default, a GPU where there is one.")]


class _PlainConsole(Console):
    """Sensors' names are users' text, so neither markup nor a terminal's control characters take effect."""

    def __init__(self, stderr: bool) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text), **options)


results, progress = _PlainConsole(stderr=False), _PlainConsole(stderr=True)


def load_settings[Settings](kind: type[Settings], config: Path | None, section: str, **flags: object) -> Settings:
    """One section of the settings file, overridden by the flags that were given."""
    try:
        tables = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{config} is not TOML in UTF-8: {error}.") from error
    for name, table in tables.items():
        if name not in SECTIONS or not isinstance(table, dict):
            raise InputError(f"{config} has `{name}` at its top level: settings go under [{'], ['.join(SECTIONS)}].")
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return msgspec.convert(tables.get(section, {}) | given, kind)
    except msgspec.ValidationError as error:
        field = str(error).rpartition("$.")[2].rstrip("`")
        choices = get_args(get_type_hints(kind).get(field)) if "enum" in str(error) else ()
        fix = f": choose among {', '.join(choices)}" if choices and isinstance(choices[0], str) else ""
        raise InputError(f"A setting of `{section}` is wrong: {error}{fix}.") from error
