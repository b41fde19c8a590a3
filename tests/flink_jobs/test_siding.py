import numpy as np

from plantwatch.flink_jobs.siding import Siding
from plantwatch.ingest.closing import Moment
from plantwatch.ingest.readings import READING
from plantwatch.ingest.times import FOREVER


class Parcels(dict):
    put, remove = dict.__setitem__, dict.__delitem__


def arriving(*arrivals, split=0):
    readings = np.zeros(len(arrivals), READING)
    readings["arrival"], readings["split"] = arrivals, split
    return readings.tobytes()


def test_the_watermark_never_passes_a_reading_that_is_still_parked():
    parcels, parked = Parcels(), []
    first = Siding(parcels, parked)
    assert first.park(arriving(5, 30, 31), watermark=5) == arriving(5)
    restored = Siding(parcels, parked)
    assert restored.park(arriving(20, 40), watermark=5) == b""
    assert restored.release(Moment(19, 1), room=1) == (b"", Moment(19, 1))
    assert restored.release(Moment(FOREVER, 1), room=0) == (b"", Moment(19, 1))
    assert restored.release(Moment(FOREVER, 1), room=1) == (arriving(20, 40), Moment(29, 1))
    assert restored.release(Moment(FOREVER, 1), room=1) == (arriving(30, 31), Moment(FOREVER, 1))
    assert not parcels


def test_a_split_far_ahead_stays_parked_when_the_slow_one_moves_on():
    siding = Siding(Parcels(), [])
    siding.park(arriving(6, 7) + arriving(900, 901, split=1), watermark=5)
    assert siding.release(Moment(10, 1), room=100) == (arriving(6, 7), Moment(10, 1))
