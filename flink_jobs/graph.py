"""The job graph: Kafka source, decoder, keyed operator, Kafka sink."""

import os
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import pyflink
from pyflink.common import Configuration, Types
from pyflink.datastream import DataStream, KeyedStream, StreamExecutionEnvironment
from pyflink.java_gateway import get_gateway
from pyflink.table import DataTypes, Schema, StreamTableEnvironment, Table, TableDescriptor
from pyflink.table.udf import udf

from plantwatch.broker.client import Kafka
from plantwatch.broker.feed import Feed
from plantwatch.broker.jars import jar_folder
from plantwatch.broker.probe import DISCOVERY_SECONDS
from plantwatch.flink_jobs.job import MAX_PARALLELISM, Job
from plantwatch.flink_jobs.operators import BYTES, Decoder, ShardOperator
from plantwatch.ingest.times import parse_duration

BATCH_MESSAGES = 30_000

FLINK_SETTINGS = {
    "pipeline.max-parallelism": MAX_PARALLELISM,
    "pipeline.object-reuse": "true",
    "python.fn-execution.arrow.batch.size": BATCH_MESSAGES,
    "python.fn-execution.bundle.size": 4 * BATCH_MESSAGES,
    "python.fn-execution.bundle.time": 40,  # each of the two Python operators adds this to the latency
    "python.fn-execution.memory.managed": "false",  # else the two operators share one process, and one GIL
    "python.map-state.read-cache-size": 1,  # the siding's parcels are large, and are read once
    "python.map-state.write-cache-size": 1,
    "execution.buffer-timeout.interval": "5 ms",
    "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
    "table.exec.uid.generation": "DISABLED",  # they would change with the plan: see _name_stateful
    "table.local-time-zone": "UTC",
    # A broker that is away costs a restart every two minutes, for ever. A job that cannot run gives up.
    "restart-strategy.type": "failure-rate",
    "restart-strategy.failure-rate.max-failures-per-interval": 3,
    "restart-strategy.failure-rate.failure-rate-interval": "1 min",
    "restart-strategy.failure-rate.delay": "3 s",
}


def job_settings(job: Job) -> dict[str, object]:
    return FLINK_SETTINGS | {
        "pipeline.name": job.settings.job_name,
        "pipeline.jars": jars(),
        "parallelism.default": job.settings.parallelism,
        "execution.checkpointing.interval": f"{parse_duration(job.settings.checkpoint_interval)} ms",
    }


def environment(settings: Mapping[str, object]) -> StreamExecutionEnvironment:
    # Left alone, PyFlink runs a local job's workers as threads of this process, under one GIL.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
    configuration = Configuration()
    for name, value in settings.items():
        configuration.set_string(name, str(value))
    env = StreamExecutionEnvironment.get_execution_environment(configuration)
    env.configure(configuration)  # again, as outside `flink run` the target has just been set to this machine
    return env


def may_restore() -> bool:
    """Under `flink run`: it was given a savepoint, or high availability may bring a checkpoint without a word to us."""
    given = StreamExecutionEnvironment.get_execution_environment()._j_stream_execution_environment.getConfiguration()
    settings = dict(given.toMap())
    savepoint = settings.get("execution.state-recovery.path") or settings.get("execution.savepoint.path")
    return bool(savepoint) or settings.get("high-availability.type", "none").lower() != "none"


def jars(*own: str) -> str:
    """The Kafka connector, and those of PyFlink's own folder that match the patterns."""
    found = [jar for pattern in own for jar in Path(pyflink.__file__).parent.glob(pattern)]
    return ";".join(jar.as_uri() for jar in [*jar_folder("connector").glob("*.jar"), *found])


def build_graph(env: StreamExecutionEnvironment, job: Job, kafka: Kafka) -> None:
    tables, feed = StreamTableEnvironment.create(env), job.settings.feed(kafka)
    keys = spread_keys(job.origin.shards)
    message = Types.ROW_NAMED(["topic", "key", "value"], [Types.STRING(), BYTES, BYTES])
    blocks = _keyed_blocks(tables, _decoded(tables, job, feed, keys))
    messages = blocks.process(ShardOperator(job, feed, keys), message).uid("shards").name("Detect")
    sink = tables.create_statement_set()
    sink.add_insert(_sink(job, kafka), tables.from_data_stream(messages))
    sink.attach_as_datastream()
    _name_stateful(env)


def spread_keys(shards: int) -> list[int]:
    """A key for each shard, in key groups spaced evenly: Flink's own hashing would load the subtasks unevenly."""
    jvm = get_gateway().jvm
    assign = jvm.org.apache.flink.runtime.state.KeyGroupRangeAssignment.computeKeyGroupForKeyHash
    wanted = [(2 * shard + 1) * MAX_PARALLELISM // (2 * shards) for shard in range(shards)]
    keys: dict[int, int] = {}
    row = jvm.org.apache.flink.types.Row(1)
    for key in count():
        row.setField(0, key)
        keys.setdefault(assign(row.hashCode(), MAX_PARALLELISM), key)
        if keys.keys() >= set(wanted):
            break
    return [keys[group] for group in wanted]


def source(feed: Feed, group: str, columns: Collection[str] = ()) -> TableDescriptor:
    """It begins at the group's offsets, since Flink's other ways to give them take one topic only."""
    schema = (
        Schema.new_builder()
        .column("payload", DataTypes.BYTES())
        .column_by_metadata("kafka_partition", DataTypes.INT(), "partition", True)
        .column_by_metadata("kafka_offset", DataTypes.BIGINT(), "offset", True)
        .column_by_metadata("kafka_timestamp", DataTypes.TIMESTAMP_LTZ(3), "timestamp", True)
    )
    options = {"topic-pattern": feed.pattern} if feed.pattern else {"topic": ";".join(feed.names)}
    options |= {
        "value.format": "raw",
        "scan.startup.mode": "group-offsets",
        "scan.topic-partition-discovery.interval": f"{DISCOVERY_SECONDS} s",
        "properties.group.id": group,
        "properties.auto.offset.reset": "earliest",
        "properties.allow.auto.create.topics": "false",
        "properties.isolation.level": "read_committed",
        "properties.max.poll.records": "10000",
        "properties.max.partition.fetch.bytes": str(4 * 2**20),
        "properties.receive.buffer.bytes": "-1",  # the system's own tuning, not 64 KiB
    }
    if "kafka_topic" in columns:
        schema.column_by_metadata("kafka_topic", DataTypes.STRING(), "topic", True)
    if "kafka_key" in columns:
        schema.column("kafka_key", DataTypes.BYTES())
        options |= _keyed("kafka_key")
    return _kafka(feed.kafka, schema, options)


def _decoded(tables: StreamTableEnvironment, job: Job, feed: Feed, keys: list[int]) -> Table:
    """Rows of (key, block). An empty block each second starts a shard that has had no message yet."""
    decoder = Decoder(job, feed)
    decode_batch: Any = udf(decoder, result_type="ARRAY<BYTES>", func_type="arrow")
    tables.create_temporary_function("decode_batch", decode_batch)
    tables.create_temporary_table("messages", source(feed, job.group, decoder.columns))
    tables.execute_sql("""
        CREATE TEMPORARY TABLE beat (pulse INT)
        WITH ('connector' = 'datagen', 'rows-per-second' = '1', 'fields.pulse.min' = '1', 'fields.pulse.max' = '1')
    """)
    # The CASE keeps the planner from making a join, with state, of a constant array.
    return tables.sql_query(f"""
        SELECT ARRAY{keys}[shard], ROW(block)
        FROM (SELECT decode_batch({", ".join(decoder.columns)}) AS blocks FROM messages)
        CROSS JOIN UNNEST(blocks) WITH ORDINALITY AS unpacked (block, shard)
        UNION ALL
        SELECT shard_key, ROW(CAST(x'' AS BYTES))
        FROM (SELECT CASE WHEN pulse = 1 THEN ARRAY{keys} END AS shard_keys FROM beat)
        CROSS JOIN UNNEST(shard_keys) AS unpacked (shard_key)
    """)


def _keyed_blocks(tables: StreamTableEnvironment, blocks: Table) -> KeyedStream:
    """`key_by` as PyFlink does it, less the Python worker that it would start just to copy the key."""
    block = Types.ROW([BYTES])
    stream: DataStream = tables.to_append_stream(blocks, Types.ROW([Types.INT(), block]))
    keyed = stream._j_data_stream.keyBy(
        get_gateway().jvm.KeyByKeySelector(), Types.ROW([Types.INT()]).get_java_type_info()
    )
    return KeyedStream(keyed, block, stream)


def _sink(job: Job, kafka: Kafka) -> TableDescriptor:
    schema = (
        Schema.new_builder()
        .column_by_metadata("topic", DataTypes.STRING())
        .column("key", DataTypes.BYTES())
        .column("value", DataTypes.BYTES())
    )
    options = {
        "topic": ";".join(job.settings.outputs),
        "value.format": "raw",
        "sink.delivery-guarantee": job.settings.delivery,
        "sink.transactional-id-prefix": job.settings.job_name,
        "properties.transaction.timeout.ms": "900000",  # the most that a broker allows by default
    }
    return _kafka(kafka, schema, options | _keyed("key"))


def _keyed(column: str) -> dict[str, str]:
    return {"key.format": "raw", "key.fields": column, "value.fields-include": "EXCEPT_KEY"}


def _kafka(kafka: Kafka, schema: Schema.Builder, options: dict[str, str]) -> TableDescriptor:
    # Options, not SQL text, so that a topic's name stays a name and no password is in the plan.
    descriptor = TableDescriptor.for_connector("kafka").schema(schema.build())
    client = {"bootstrap.servers": kafka.brokers} | kafka.security.for_java()
    for name, value in (options | {f"properties.{name}": value for name, value in client.items()}).items():
        descriptor.option(name, value)
    return descriptor.build()


def _name_stateful(env: StreamExecutionEnvironment) -> None:
    """Fixed ids for the sources and the sink, so that a savepoint finds them in a later release's graph."""
    for last in env._j_stream_execution_environment.getTransformations():
        for step in last.getTransitivePredecessors():
            kind = step.getClass().getSimpleName()
            if kind == "SinkTransformation":
                step.setUid("sink")
            elif kind.endswith("SourceTransformation"):
                step.setUid("beat" if "beat" in step.getName() else "source")
