"""The most that PyFlink can deliver: plantwatch's source and Arrow batches, into a UDF that only counts them."""

import sys
import time

import numpy as np
import orjson
import pandas as pd
from pyflink.table import DataTypes, StreamTableEnvironment
from pyflink.table.expressions import col
from pyflink.table.udf import udf

from plantwatch.broker.client import Kafka
from plantwatch.flink_jobs.driver import local_environment
from plantwatch.flink_jobs.graph import FLINK_SETTINGS, source
from plantwatch.flink_jobs.job import RunSettings


def main(bundle_path, brokers, topic, output_topic):
    report = {"readings": 0}

    @udf(result_type=DataTypes.BYTES(), func_type="pandas", deterministic=False)
    def count(payloads, *metadata):
        report.update(readings=report["readings"] + len(payloads), time=time.time())
        rows = np.empty(len(payloads), object)
        rows[0] = orjson.dumps(report)
        return pd.Series(rows)

    tables = StreamTableEnvironment.create(local_environment(FLINK_SETTINGS | {"parallelism.default": 1}))
    tables.execute_sql(f"""CREATE TABLE reports (report BYTES) WITH (
        'connector' = 'kafka', 'format' = 'raw',
        'topic' = '{output_topic}', 'properties.bootstrap.servers' = '{brokers}'
    )""")
    messages = tables.from_descriptor(source(brokers, RunSettings(topic=topic), Kafka(brokers).offsets_at(topic, 0)))
    reports = messages.select(count(*map(col, messages.get_schema().get_field_names())).alias("report"))
    reports.where(col("report").is_not_null).execute_insert("reports").wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
