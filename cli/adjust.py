"""`plantwatch adjust`: another sensitivity or downtime, without training again."""

from pathlib import Path
from typing import Annotated

import typer

from plantwatch.cli.options import BundlePath, Downtimes, results
from plantwatch.errors import InputError


def adjust(
    bundle: BundlePath,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    false_alarms_per_day: Annotated[float | None, typer.Option(help="How many the whole plant may raise.")] = None,
    downtime: Downtimes = None,
) -> None:
    """Copy a bundle with another sensitivity, or with more downtime."""
    from msgspec.structs import replace

    from plantwatch.detector.bundle import Bundle
    from plantwatch.detector.downtime import Downtime
    from plantwatch.training.calibration import recalibrate

    if false_alarms_per_day is None and not downtime:
        raise InputError("There is nothing to change: give --false-alarms-per-day or --downtime.")
    changed = Bundle.load(bundle)
    if false_alarms_per_day is not None:
        changed = recalibrate(changed, false_alarms_per_day)
    settings = replace(changed.manifest.settings, downtime=(*changed.manifest.settings.downtime, *(downtime or ())))
    Downtime(settings.downtime, changed.grid.slots())
    changed = Bundle(replace(changed.manifest, settings=settings), changed.arrays)
    changed.save(out)
    results.print(f"Wrote bundle {changed.id} to {out}")
