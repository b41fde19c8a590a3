"""The paper's "single machine": a plain consumer loop around plantwatch's decoder and detector.

It uses the fastest Python client, and keeps no state that would survive a crash.
"""

import sys
import time

import msgspec
import numpy as np
import orjson
from confluent_kafka import Consumer, Producer

from plantwatch.detector.bundle import Bundle
from plantwatch.flink_jobs.shard import Shard, Step
from plantwatch.ingest.closing import Moment
from plantwatch.ingest.messages import MessageDecoder, MessageSettings

BATCH = 30_000


class BatchDetector:
    def __init__(self, bundle_path, brokers, output_topic):
        bundle = Bundle.load(bundle_path)
        self.decoder = MessageDecoder(MessageSettings(), bundle.grid.slots())
        self.shard = Shard(bundle, slice(None), "cpu", threads=1)
        self.producer, self.output_topic = Producer({"bootstrap.servers": brokers}), output_topic
        self.readings = 0

    def take(self, payloads, timestamp):
        readings = self.decoder.decode(payloads, np.full(len(payloads), timestamp)).readings
        readings["arrival"] = timestamp
        for alarm in self.shard.step(Step(readings.tobytes(), Moment(timestamp, 1))).alarms:
            self.producer.produce(self.output_topic, msgspec.json.encode(alarm), alarm.id)
        self.readings += len(payloads)
        self.producer.produce(self.output_topic, orjson.dumps({"readings": self.readings, "time": time.time()}))
        self.producer.poll(0)


def consumer_settings():
    # Left alone, librdkafka sleeps for a second whenever its queue has filled.
    return {"queued.min.messages": 10 * BATCH, "fetch.queue.backoff.ms": 10, "auto.offset.reset": "earliest"}


def main(bundle_path, brokers, topic, output_topic):
    detector = BatchDetector(bundle_path, brokers, output_topic)
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": output_topic} | consumer_settings())
    consumer.subscribe([topic])
    while True:
        if messages := consumer.consume(BATCH, 0.1):
            detector.take([message.value() for message in messages], messages[-1].timestamp()[1])


if __name__ == "__main__":
    main(*sys.argv[1:])
