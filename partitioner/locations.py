"""The file that says where sensors are, for a history that does not."""

import csv
from collections.abc import Collection
from pathlib import Path

from plantwatch.errors import InputError

_SEPARATORS = ",;\t|"


def read_locations(path: Path, sensors: Collection[str]) -> dict[str, str]:
    """The locations of `sensors`, from CSV rows of sensor and location. More columns need a header with `location`."""
    known = set(sensors)
    try:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
        tables = [
            [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
            for separator in _SEPARATORS
        ]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8 ({error}): save it as that.") from error
    rows = max(tables, key=lambda rows: sum(len(row) > 1 and not known.isdisjoint(row) for row in rows))

    locations: dict[str, str] = {}
    name_column, place_column, has_header = 0, 1, False
    for number, row in enumerate(rows, 1):
        words = [cell.lower() for cell in row]
        if "location" in words and (names := [words.index(w) for w in ("sensor", "tag", "name") if w in words]):
            name_column, place_column, has_header = names[0], words.index("location"), True
            continue
        cells = dict(enumerate(row))
        sensor, location = cells.get(name_column, ""), cells.get(place_column, "")
        if sensor not in known:  # a title, or another plant's sensor
            continue
        if not has_header and any(row[2:]):
            raise InputError(f"Row {number} of {path} has more than two cells: add the header sensor,location.")
        if location and locations.setdefault(sensor, location) != location:
            raise InputError(f"{path} puts `{sensor}` in both `{locations[sensor]}` and `{location}`: keep one.")
    if not locations:
        raise InputError(f"{path} locates none of the history's sensors: write their names in its first column.")
    return locations
