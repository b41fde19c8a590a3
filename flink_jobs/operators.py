"""The two pieces of Python that Flink calls: the decoder, and the keyed operator that owns the shards."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pandas as pd
from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, RuntimeContext
from pyflink.datastream.state import ListStateDescriptor, ValueStateDescriptor
from pyflink.table.udf import FunctionContext, ScalarFunction

from plantwatch.broker.client import Kafka, Offsets
from plantwatch.broker.probe import TopicProbe
from plantwatch.detector.bundle import Bundle
from plantwatch.flink_jobs.blocks import Batch, Block, BlockMaker
from plantwatch.flink_jobs.job import Job

if TYPE_CHECKING:
    from plantwatch.flink_jobs.runner import Message, ShardRunner

CHECK_INTERVAL_MS = 250
BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())


class Decoder(ScalarFunction):  # type: ignore[misc]
    """A pandas UDF that puts a whole batch's blocks in its first row, and null in the others."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def open(self, function_context: FunctionContext) -> None:
        self._maker = BlockMaker(self._job, Bundle.load(Path(self._job.bundle)).grid)

    def is_deterministic(self) -> bool:
        return False  # else the planner may call it once for the filter and again for the result

    def eval(self, payloads: pd.Series, partitions: pd.Series, offsets: pd.Series, timestamps: pd.Series) -> pd.Series:
        milliseconds = timestamps.to_numpy("datetime64[ms]").view(np.int64)
        batch = Batch(payloads.tolist(), partitions.to_numpy(), offsets.to_numpy(), milliseconds)
        rows = np.empty(len(payloads), object)
        rows[0] = [msgspec.msgpack.encode(block) for block in self._maker.make(batch)]
        return pd.Series(rows)


class ShardOperator(KeyedProcessFunction):  # type: ignore[misc]
    """Turns (shard, block) rows into (topic, key, value) rows."""

    def __init__(self, job: Job, keys: list[int]) -> None:
        self._job, self._keys = job, keys
        self._asked_at = 0
        self._ends: Offsets | None = None

    def open(self, runtime_context: RuntimeContext) -> None:
        # Here, so that only this operator's workers load torch.
        from plantwatch.flink_jobs.runner import ShardRunner, ShardState

        state = ShardState(
            runtime_context.get_state(ValueStateDescriptor("progress", BYTES)),
            runtime_context.get_state(ValueStateDescriptor("snapshot", BYTES)),
            runtime_context.get_list_state(ListStateDescriptor("steps", BYTES)),
        )
        bundle = Bundle.load(Path(self._job.bundle))
        # The JVM and the decoder need about as much of the machine as the detectors do.
        threads = max((os.cpu_count() or 1) // (2 * runtime_context.get_number_of_parallel_subtasks()), 1)
        self._probe = TopicProbe(Kafka(self._job.brokers), self._job.settings.topic)
        self._start_runner = partial(ShardRunner, self._job, bundle, state=state, probe=self._probe, threads=threads)
        self._runners: dict[int, ShardRunner] = {}

    def close(self) -> None:
        self._probe.close()

    def process_element(self, value: Row, ctx: Any) -> Iterator[Row]:
        return _rows(self._runner(ctx).take(msgspec.msgpack.decode(value[0], type=Block)))

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Row]:
        self._set_timer(ctx)
        if timestamp != self._asked_at:  # the subtask's shards share one answer
            self._asked_at, self._ends = timestamp, self._probe.end_offsets()
        return _rows(self._runner(ctx).check(self._ends))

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
