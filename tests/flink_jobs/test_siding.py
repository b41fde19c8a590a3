import numpy as np

from plantwatch.flink_jobs import siding
from plantwatch.ingest.closing import Moment
from plantwatch.ingest.readings import READING
from plantwatch.ingest.times import FOREVER


class Parcels(dict):
    put, remove = dict.__setitem__, dict.__delitem__


def arriving(*arrivals):
    readings = np.zeros(len(arrivals), READING)
    readings["arrival"] = arrivals
    return readings.tobytes()


def test_the_watermark_never_passes_a_reading_that_is_still_parked(monkeypatch):
    monkeypatch.setattr(siding, "_RELEASED_BYTES", 1)
    parcels, parked = Parcels(), []
    first = siding.Siding(parcels, parked)
    assert first.park(arriving(5, 30, 31), watermark=5) == arriving(5)
    restored = siding.Siding(parcels, parked)
    assert restored.park(arriving(20, 40), watermark=5) == b""
    assert restored.release(Moment(19, 1)) == (b"", Moment(19, 1))
    assert restored.release(Moment(FOREVER, 1)) == (arriving(20, 40), Moment(29, 1))
    assert restored.release(Moment(FOREVER, 1)) == (arriving(30, 31), Moment(FOREVER, 1))
    assert not parcels
