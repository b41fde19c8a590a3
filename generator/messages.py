"""Readings as a table with the fields of the native message."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from plantwatch.ingest.readings import Readings


def message_frames(
    chunks: Iterable[Readings], sensors: Sequence[str], locations: Mapping[str, str]
) -> Iterator[pl.DataFrame]:
    """A frame for each chunk of readings, whose `sensor` is an index into `sensors`."""
    names = pl.Series(sensors, dtype=pl.String)
    places = pl.Series([locations.get(name) for name in sensors], dtype=pl.String)
    for chunk in chunks:
        which = pl.Series(chunk["sensor"])
        frame = pl.DataFrame(
            {"timestamp": chunk["time"], "name": names.gather(which), "value": chunk["value"]}, nan_to_null=True
        )
        yield frame.with_columns(location=places.gather(which)) if locations else frame
