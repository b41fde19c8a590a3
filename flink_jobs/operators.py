"""The two pieces of Python that Flink calls: the decoder, and the keyed operator that owns the shards."""

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa
from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, RuntimeContext
from pyflink.datastream.state import ListStateDescriptor, MapStateDescriptor, ValueStateDescriptor
from pyflink.table.udf import FunctionContext, ScalarFunction

from plantwatch.broker.feed import Feed, Splits
from plantwatch.broker.probe import FeedProbe
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.devices import share_gpus
from plantwatch.errors import InputError
from plantwatch.flink_jobs.blocks import Batch, Block, BlockMaker
from plantwatch.flink_jobs.job import Job
from plantwatch.flink_jobs.reports import Counts

if TYPE_CHECKING:
    from plantwatch.flink_jobs.runner import Message, ShardRunner

CHECK_INTERVAL_MS = 250
BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())


class Decoder(ScalarFunction):
    """An Arrow UDF that puts a whole batch's blocks in its first row, and null in the others."""

    def __init__(self, job: Job, feed: Feed) -> None:
        self._job, self._topics = job, feed.names
        # Each column costs time for each message, so only those that say something are asked for.
        self.columns = ["payload", "kafka_partition", "kafka_offset", "kafka_timestamp"]
        self.columns += ["kafka_topic"] if feed.pattern or len(feed.names) > 1 else []
        self.columns += ["kafka_key"] if job.messages.needs_keys else []

    def open(self, function_context: FunctionContext) -> None:
        self._maker = BlockMaker(self._job, _load_bundle(self._job).input_grid)

    def is_deterministic(self) -> bool:
        return False  # else the planner may call it once for the filter and again for the result

    def eval(self, *arrays: pa.Array) -> pa.Array:
        columns = dict(zip(self.columns, arrays, strict=True))
        topics = columns["kafka_topic"].dictionary_encode() if "kafka_topic" in columns else None
        batch = Batch(
            columns["payload"],
            columns.get("kafka_key"),
            self._topics if topics is None else topics.dictionary.to_pylist(),
            0 if topics is None else topics.indices.to_numpy(),
            columns["kafka_partition"].to_numpy(),
            columns["kafka_offset"].to_numpy(),
            columns["kafka_timestamp"].view(pa.int64()).to_numpy(),
        )
        first = pa.array([[msgspec.msgpack.encode(block) for block in self._maker.make(batch)]])
        return pa.concat_arrays([first, pa.nulls(len(batch.offsets) - 1, first.type)])


class ShardOperator(KeyedProcessFunction):
    """Turns (shard, block) rows into (topic, key, value) rows."""

    def __init__(self, job: Job, feed: Feed, keys: list[int]) -> None:
        self._job, self._keys = job, keys
        self._asked_at = 0
        self._ends: Splits = {}
        self._probe = FeedProbe(feed)
        self._runners: dict[int, ShardRunner] = {}

    def open(self, runtime_context: RuntimeContext) -> None:
        # Here, so that only this operator's workers load torch.
        from plantwatch.flink_jobs.runner import ShardRunner
        from plantwatch.flink_jobs.store import KeyedState

        state = KeyedState(
            runtime_context.get_state(ValueStateDescriptor("progress", BYTES)),
            runtime_context.get_state(ValueStateDescriptor("snapshot", BYTES)),
            runtime_context.get_list_state(ListStateDescriptor("steps", BYTES)),
            runtime_context.get_map_state(MapStateDescriptor("parcels", Types.LONG(), BYTES)),
        )
        share_gpus(runtime_context.get_index_of_this_subtask())
        # The JVM and the decoder need about as much of the machine as the detectors do.
        threads = max((os.cpu_count() or 1) // (2 * runtime_context.get_number_of_parallel_subtasks()), 1)
        bundle = _load_bundle(self._job)
        self._start_runner = partial(ShardRunner, self._job, bundle, state=state, probe=self._probe, threads=threads)
        metrics = runtime_context.get_metrics_group().add_group("plantwatch")
        for name in Counts.__struct_fields__:
            metrics.gauge(name, partial(self._total, name))

    def close(self) -> None:
        self._probe.close()

    def process_element(self, value: Row, ctx: Any) -> Iterator[Row]:
        runner = self._runner(ctx)
        return _rows(runner.take(msgspec.msgpack.decode(value[0], type=Block)) if value[0] else [])

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Row]:
        self._set_timer(ctx)
        if timestamp != self._asked_at:  # the subtask's shards share one answer
            self._asked_at, self._ends = timestamp, self._probe.end_offsets()
        return _rows(self._runner(ctx).check(self._ends))

    def _total(self, count: str) -> int:
        return sum(getattr(runner.counts, count) for runner in list(self._runners.values()))

    def _runner(self, ctx: Any) -> "ShardRunner":
        key = ctx.get_current_key()
        if key not in self._runners:
            self._runners[key] = self._start_runner(self._keys.index(key))
            self._set_timer(ctx)
        return self._runners[key]

    def _set_timer(self, ctx: Any) -> None:
        # On a fixed beat, so that a restored timer and a new one become one.
        timers = ctx.timer_service()
        timers.register_processing_time_timer(
            (timers.current_processing_time() // CHECK_INTERVAL_MS + 1) * CHECK_INTERVAL_MS
        )


def _rows(messages: "list[Message]") -> Iterator[Row]:
    return (Row(topic, key.encode(), msgspec.json.encode(value)) for topic, key, value in messages)


def _load_bundle(job: Job) -> Bundle:
    bundle = Bundle.load(job.bundle)
    if bundle.id != job.origin.bundle:
        raise InputError(f"{job.bundle} was replaced while its job ran: start again with --take-over.")
    return bundle
