import re

import numpy as np
import polars as pl

from plantwatch import api
from plantwatch.partitioner.partitions import Partition, write_partitions
from support import plantwatch


def test_compare_lists_only_the_alarms_that_one_bundle_lacks(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 1600))
    values[0, 1200:1210] += 15
    values[3, 1400:1410] += 15
    columns = dict(zip("abcd", values, strict=True))
    frame = pl.DataFrame({"time": 1_767_225_600 + 60 * np.arange(1600), **columns, "label": values.max(0) > 10})
    frame[1000:].write_csv(tmp_path / "new.csv")
    for name, sensors in (("old", "abc"), ("new", "abcd")):  # the partitions' names differ too
        write_partitions([Partition(name, tuple(sensors))], layout := tmp_path / "partitions.json")
        past = frame[:1000].select("time", *sensors)
        api.train(past, model="linear", false_alarms_per_day=0.01, partitions=layout).save(tmp_path / name)

    printed = plantwatch("compare", "old", "new", "new.csv", cwd=tmp_path).stdout
    assert re.search(r"Alarms a day +2.40 +4.80\n", printed)
    assert re.search(r"Events +1 of 2 caught +2 of 2 caught\n", printed)
    assert "only the old bundle raises: 0\n" in printed
    assert re.search(
        r"only the new bundle raises: 1\n2026-01-01T23:20:00Z  new  process  peak \S+  for \S+  d", printed
    )
