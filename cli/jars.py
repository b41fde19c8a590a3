"""`plantwatch jars`: the jars for a machine with no internet."""

import shutil
from pathlib import Path
from typing import Annotated, get_args

import typer

from plantwatch.broker.jars import Profile, jar_folder
from plantwatch.cli.options import results


def jars(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Copy them here, for PLANTWATCH_JARS.")] = None,
) -> None:
    """Fetch the Kafka connector and broker, and print their folders."""
    for profile in get_args(Profile):
        folder = jar_folder(profile)
        if out:
            folder = shutil.copytree(folder, out / profile, dirs_exist_ok=True)
        results.print(folder)
