"""The job graph: Kafka source, decoder, keyed operator, Kafka sink."""

from itertools import count

from pyflink.common import Types
from pyflink.datastream import DataStream, KeyedStream, StreamExecutionEnvironment
from pyflink.java_gateway import get_gateway
from pyflink.table import DataTypes, Schema, StreamTableEnvironment, Table, TableDescriptor
from pyflink.table.udf import udf

from plantwatch.broker.client import Offsets
from plantwatch.flink_jobs.job import MAX_PARALLELISM, Job, RunSettings
from plantwatch.flink_jobs.operators import BYTES, Decoder, ShardOperator

BATCH_MESSAGES = 30_000

FLINK_SETTINGS = {
    "pipeline.max-parallelism": MAX_PARALLELISM,
    "pipeline.object-reuse": "true",
    "python.fn-execution.arrow.batch.size": BATCH_MESSAGES,
    "python.fn-execution.bundle.size": 4 * BATCH_MESSAGES,
    "python.fn-execution.bundle.time": 40,  # each of the two Python operators adds this to the latency
    "python.fn-execution.memory.managed": "false",  # else the two operators share one process, and one GIL
    "execution.buffer-timeout.interval": "5 ms",
    "table.exec.uid.generation": "ALWAYS",  # so that a savepoint finds the source and the sink again
    "table.exec.uid.format": "<transformation>-<id>",
    "table.local-time-zone": "UTC",
}


def build_graph(env: StreamExecutionEnvironment, job: Job) -> None:
    tables = StreamTableEnvironment.create(env)
    keys = spread_keys(job.origin.shards)
    message = Types.ROW_NAMED(["topic", "key", "value"], [Types.STRING(), BYTES, BYTES])
    messages = (
        _keyed_blocks(tables, _decoded(tables, job, keys)).process(ShardOperator(job, keys), message).uid("shards")
    ).name("Detect")
    sink = tables.create_statement_set()
    sink.add_insert(_sink(job), tables.from_data_stream(messages))
    sink.attach_as_datastream()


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


def source(brokers: str, settings: RunSettings, start: Offsets) -> TableDescriptor:
    schema = (
        Schema.new_builder()
        .column("payload", DataTypes.BYTES())
        .column_by_metadata("kafka_partition", DataTypes.INT(), "partition", True)
        .column_by_metadata("kafka_offset", DataTypes.BIGINT(), "offset", True)
        .column_by_metadata("kafka_timestamp", DataTypes.TIMESTAMP_LTZ(3), "timestamp", True)
    )
    offsets = ";".join(f"partition:{number},offset:{offset}" for number, offset in start.items())
    return _kafka(
        brokers,
        schema,
        {
            "topic": settings.topic,
            "value.format": "raw",
            "scan.startup.mode": "specific-offsets",
            "scan.startup.specific-offsets": offsets,
            "scan.topic-partition-discovery.interval": "10 s",
            "properties.group.id": f"plantwatch-{settings.alarm_topic}",  # only shows the lag to Kafka's tools
            "properties.isolation.level": "read_committed",
            "properties.max.poll.records": "10000",
            "properties.max.partition.fetch.bytes": str(4 * 2**20),
            "properties.receive.buffer.bytes": "-1",  # the system's own tuning, not 64 KiB
        },
    )


def _decoded(tables: StreamTableEnvironment, job: Job, keys: list[int]) -> Table:
    """Rows of (key, block)."""
    tables.create_temporary_table("messages", source(job.brokers, job.settings, job.origin.offsets))
    decoder = udf(Decoder(job), result_type=DataTypes.ARRAY(DataTypes.BYTES()), func_type="pandas")
    tables.create_temporary_function("decode_batch", decoder)
    return tables.sql_query(f"""
        SELECT ARRAY{keys}[shard], ROW(block)
        FROM (SELECT decode_batch(payload, kafka_partition, kafka_offset, kafka_timestamp) AS blocks FROM messages)
        CROSS JOIN UNNEST(blocks) WITH ORDINALITY AS unpacked (block, shard)
    """)


def _keyed_blocks(tables: StreamTableEnvironment, blocks: Table) -> KeyedStream:
    """`key_by` as PyFlink does it, less the Python worker that it would start just to copy the key."""
    block = Types.ROW([BYTES])
    stream: DataStream = tables.to_append_stream(blocks, Types.ROW([Types.INT(), block]))
    keyed = stream._j_data_stream.keyBy(
        get_gateway().jvm.KeyByKeySelector(), Types.ROW([Types.INT()]).get_java_type_info()
    )
    return KeyedStream(keyed, block, stream)


def _sink(job: Job) -> TableDescriptor:
    schema = (
        Schema.new_builder()
        .column_by_metadata("topic", DataTypes.STRING())
        .column("key", DataTypes.BYTES())
        .column("value", DataTypes.BYTES())
    )
    return _kafka(
        job.brokers,
        schema,
        {
            "topic": ";".join(job.settings.outputs),
            "key.format": "raw",
            "key.fields": "key",
            "value.format": "raw",
            "value.fields-include": "EXCEPT_KEY",
            "sink.delivery-guarantee": "at-least-once",
        },
    )


def _kafka(brokers: str, schema: Schema.Builder, options: dict[str, str]) -> TableDescriptor:
    # Options, not SQL text, so that a topic's name stays a name.
    descriptor = TableDescriptor.for_connector("kafka").schema(schema.build())
    for name, value in (options | {"properties.bootstrap.servers": brokers}).items():
        descriptor.option(name, value)
    return descriptor.build()
