"""The paper's job, written the obvious way in PyFlink: one Python call for each reading, and a model for each key.

It runs the same detector as plantwatch. To its advantage, it keeps nothing in Flink's state, takes no checkpoints, and
copes with no late, missing or broken message.
"""

import sys
import time
from collections import defaultdict

import msgspec
import numpy as np
import orjson
from pyflink.common import SimpleStringSchema, Types, WatermarkStrategy
from pyflink.datastream import KeyedProcessFunction
from pyflink.datastream.connectors.kafka import (
    KafkaOffsetsInitializer,
    KafkaRecordSerializationSchema,
    KafkaSink,
    KafkaSource,
)

REPORT_READINGS = 5_000


class Detect(KeyedProcessFunction):
    def __init__(self, bundle_path):
        self.bundle_path = bundle_path

    def open(self, runtime_context):
        import plantwatch.flink_jobs  # noqa: F401 - lets numba load in a worker
        from plantwatch.detector.bundle import Bundle
        from plantwatch.detector.detector import Detector
        from plantwatch.ingest.grid import Ticks

        bundle = Bundle.load(self.bundle_path)
        self.partitions, self.ticks_of = bundle.grid.partitions, Ticks
        self.detectors = [Detector(bundle, slice(row, row + 1), threads=1) for row in range(len(self.partitions))]
        self.open_ticks = defaultdict(dict)
        self.readings = 0

    def process_element(self, reading, ctx):
        row, tick = ctx.get_current_key(), reading["timestamp"]
        values = self.open_ticks[row, tick]
        values[reading["name"]] = reading["value"]
        if len(values) == len(self.partitions[row]):
            del self.open_ticks[row, tick]
            table = np.array([[[values[name] for name in self.partitions[row]]]], float)
            for alarm in self.detectors[row].step(self.ticks_of(np.array([0]), np.array([tick]), table)).alarms:
                yield msgspec.json.encode(alarm).decode()
        self.readings += 1
        if self.readings % REPORT_READINGS == 0:
            yield orjson.dumps({"readings": self.readings, "time": time.time()}).decode()


def main(bundle_path, brokers, topic, output_topic):
    from plantwatch.detector.bundle import Bundle
    from plantwatch.flink_jobs.driver import local_environment
    from plantwatch.flink_jobs.graph import jars

    row_of = {name: row for row, names in enumerate(Bundle.load(bundle_path).grid.partitions) for name in names}
    env = local_environment(
        {"parallelism.default": 1, "python.fn-execution.memory.managed": "false", "pipeline.jars": jars()}
    )
    source = (
        KafkaSource.builder()
        .set_bootstrap_servers(brokers)
        .set_topics(topic)
        .set_starting_offsets(KafkaOffsetsInitializer.earliest())
        .set_value_only_deserializer(SimpleStringSchema())
        .build()
    )
    serializer = KafkaRecordSerializationSchema.builder().set_topic(output_topic)
    serializer = serializer.set_value_serialization_schema(SimpleStringSchema()).build()
    sink = KafkaSink.builder().set_bootstrap_servers(brokers).set_record_serializer(serializer).build()
    (
        env.from_source(source, WatermarkStrategy.no_watermarks(), "readings")
        .map(lambda message: orjson.loads(message))
        .key_by(lambda reading: row_of[reading["name"]], Types.INT())
        .process(Detect(bundle_path), Types.STRING())
        .sink_to(sink)
    )
    env.execute("literal")


if __name__ == "__main__":
    main(*sys.argv[1:])
