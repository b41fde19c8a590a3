"""The file that says where sensors are, for a history that does not."""

import csv
from collections.abc import Collection
from pathlib import Path

from plantwatch.errors import InputError

_HEADERS = (["sensor", "location"], ["name", "location"], ["tag", "location"])


def read_locations(path: Path, sensors: Collection[str]) -> dict[str, str]:
    """The locations of `sensors`, from CSV rows of sensor and location. The header is optional."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[cell.strip() for cell in row] for row in csv.reader(file)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8 ({error}): save it as that.") from error
    locations: dict[str, str] = {}
    for number, row in enumerate(rows, 1):
        if not any(row) or [cell.lower() for cell in row] in _HEADERS:
            continue
        if len(row) != 2:
            raise InputError(f"Row {number} of {path} does not have two cells: write it as sensor,location.")
        sensor, location = row
        if location and locations.setdefault(sensor, location) != location:
            raise InputError(f"{path} puts `{sensor}` in both `{locations[sensor]}` and `{location}`: keep one.")
    known = {sensor: locations[sensor] for sensor in sensors if sensor in locations}
    if not known:
        raise InputError(f"{path} locates none of the history's sensors: write their names in its first column.")
    return known
