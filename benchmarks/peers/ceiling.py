"""The most that PyFlink can deliver: plantwatch's source and Arrow batches, into a UDF that only counts them."""

import sys
import time

import orjson
import pyarrow as pa
from pyflink.table import DataTypes, StreamTableEnvironment
from pyflink.table.expressions import col
from pyflink.table.udf import udf

from plantwatch.broker.client import Kafka
from plantwatch.broker.feed import Feed
from plantwatch.flink_jobs.driver import local_environment
from plantwatch.flink_jobs.graph import FLINK_SETTINGS, jars, source


def main(bundle_path, brokers, topic, output_topic):
    report = {"readings": 0}

    @udf(result_type=DataTypes.BYTES(), func_type="arrow", deterministic=False)
    def count(payloads, *metadata):
        report.update(readings=report["readings"] + len(payloads), time=time.time())
        return pa.concat_arrays([pa.array([orjson.dumps(report)]), pa.nulls(len(payloads) - 1, pa.binary())])

    settings = FLINK_SETTINGS | {"parallelism.default": 1, "pipeline.jars": jars()}
    tables = StreamTableEnvironment.create(local_environment(settings))
    tables.execute_sql(f"""CREATE TABLE reports (report BYTES) WITH (
        'connector' = 'kafka', 'format' = 'raw',
        'topic' = '{output_topic}', 'properties.bootstrap.servers' = '{brokers}'
    )""")
    messages = tables.from_descriptor(source(Feed(Kafka(brokers), topic), group=output_topic))
    reports = messages.select(
        count(*map(col, ["payload", "kafka_partition", "kafka_offset", "kafka_timestamp"])).alias("report")
    )
    reports.where(col("report").is_not_null).execute_insert("reports").wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
