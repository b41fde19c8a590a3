"""plantwatch's decoder and detector on Quix Streams, in its fastest form: raw bytes, straight into a sink that batches.

There is no `group_by`, window or state store, each of which would slow it and make it safe against a crash.
"""

import sys

from consumer_loop import BATCH, BatchDetector, consumer_settings
from quixstreams import Application
from quixstreams.sinks import BatchingSink


class DetectorSink(BatchingSink):
    def __init__(self, detector):
        super().__init__()
        self.detector = detector

    def write(self, batch):
        items = list(batch)
        self.detector.take([item.value for item in items], items[-1].timestamp)


def main(bundle_path, brokers, topic, output_topic):
    app = Application(
        brokers,
        consumer_group=output_topic,
        auto_offset_reset="earliest",
        commit_every=BATCH,
        consumer_extra_config=consumer_settings(),
    )
    readings = app.dataframe(app.topic(topic, value_deserializer="bytes"))
    readings.sink(DetectorSink(BatchDetector(bundle_path, brokers, output_topic)))
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
