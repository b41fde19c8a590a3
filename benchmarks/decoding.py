"""Readings decoded in a second of one thread's CPU time, for each message format and against the native one.

    python benchmarks/decoding.py

The cases take turns, and each one's best round counts, so that a busy machine moves the ratios little.
"""

import argparse
import random
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from plantwatch.ingest.messages import MessageDecoder, MessageSettings

START = 1_772_438_400_000
BATCHED = 50  # readings in a message, where the format batches
BAD_MESSAGES = [
    None,
    b"",
    b'{"timestamp":17724384',
    b"\x00\x00\x00\x00\x07\x10avro",
    b'{"timestamp":1772438400000,"value":1.5}',
    b'{"timestamp":"yesterday","name":"FIT00001","value":1.5}',
    b'{"timestamp":1772438400000,"name":"FIT00001","value":"I/O Timeout"}',
]


class Reading(NamedTuple):
    name: str
    time: int
    value: float | bool

    @property
    def iso(self) -> str:
        """With .NET's seven digits, which differ from one reading to the next."""
        return f"{datetime.fromtimestamp(self.time // 1000, UTC):%FT%T}.{random.randrange(10**7):07}Z"


Group = list[Reading]


def native(group: Group) -> Any:
    return {"timestamp": group[0].time, "name": group[0].name, "value": group[0].value, "location": "intake"}


def telegraf(group: Group) -> Any:
    fields, tags = {reading.name: reading.value for reading in group}, {"host": "edge1", "line": "line1"}
    return {"fields": fields, "name": "intake", "tags": tags, "timestamp": group[0].time // 1000}


def telegraf_batch(group: Group) -> Any:
    return {"metrics": [telegraf(group[start : start + 10]) for start in range(0, len(group), 10)]}


def telegraf_opcua(group: Group) -> Any:
    name, time, value = group[0]
    fields = {name: value, "Quality": "The operation succeeded. StatusGood (0x0)"}
    tags = {"host": "edge1", "id": f"ns=2;s=Line1.PLC.{name}"}
    return {"fields": fields, "name": "opcua", "tags": tags, "timestamp": time // 1000}


def kepware(group: Group) -> Any:
    values = [{"id": f"Line1.PLC.{name}", "v": value, "q": True, "t": time} for name, time, value in group]
    return {"timestamp": group[0].time + 250, "values": values}


def data_value(reading: Reading) -> Any:
    return {"Value": reading.value, "SourceTimestamp": reading.iso, "ServerTimestamp": reading.iso}


def opcua_pubsub(group: Group) -> Any:
    data_set = {"DataSetWriterId": 7, "SequenceNumber": 101, "Timestamp": group[0].iso, "MessageType": "ua-keyframe"}
    data_set["Payload"] = {reading.name: data_value(reading) for reading in group}
    return {"MessageId": "0" * 36, "MessageType": "ua-data", "PublisherId": "line1-plc", "Messages": [data_set]}


def opc_publisher(group: Group) -> Any:
    return [
        {
            "NodeId": f"nsu=http://plant.example/line1/;s=Line1.PLC.{reading.name}",
            "EndpointUrl": "opc.tcp://plc1.example:4840/",
            "ApplicationUri": "urn:example:line1:plc1",
            "DisplayName": reading.name,
            "Timestamp": reading.iso,
            "Value": data_value(reading),
            "SequenceNumber": 101,
            "ExtensionFields": {"PublisherId": "line1-publisher", "DataSetWriterId": "intake"},
        }
        for reading in group
    ]


def sparkplug(group: Group) -> Any:
    metrics = [
        {
            "name": f"Line1/PLC/{name}",
            "timestamp": time,
            "dataType": "Boolean" if isinstance(value, bool) else "Float",
            "properties": {"Quality": {"type": "Int32", "value": 192}},
            "value": value,
        }
        for name, time, value in group
    ]
    return {"timestamp": group[0].time + 250, "metrics": metrics, "seq": 1}


def plc4x(group: Group) -> Any:
    fields = [{"type": "float", "optional": True, "field": reading.name} for reading in group]
    schema = {"type": "struct", "fields": [{"type": "struct", "fields": fields, "optional": False, "field": "tags"}]}
    tags = {reading.name: reading.value for reading in group}
    return {"schema": schema, "payload": {"tags": tags, "timestamp": group[0].time, "expires": None}}


WRITERS: dict[str, tuple[Callable[[Group], Any], int]] = {
    "native": (native, 1),
    "telegraf": (telegraf, BATCHED),
    "telegraf-batch": (telegraf_batch, BATCHED),
    "telegraf-opcua": (telegraf_opcua, 1),
    "kepware": (kepware, BATCHED),
    "opcua-pubsub": (opcua_pubsub, BATCHED),
    "opc-publisher": (opc_publisher, BATCHED),
    "sparkplug": (sparkplug, BATCHED),
    "plc4x": (plc4x, BATCHED),
}


class Case(NamedTuple):
    format: str
    payloads: list[bytes | None]
    readings: int


def make_cases(sensors: list[str], count: int) -> dict[str, Case]:
    readings = [
        Reading(
            sensors[index % len(sensors)],
            START + index // len(sensors) * 1000,
            round(random.uniform(0, 1000), 3) if index % 10 else random.random() < 0.5,
        )
        for index in range(count)
    ]
    cases = {
        format: Case(format, [orjson.dumps(write(readings[at : at + size])) for at in range(0, count, size)], count)
        for format, (write, size) in WRITERS.items()
    }
    for percent in (1, 100):
        payloads, spoilt = list(cases["native"].payloads), random.sample(range(count), count * percent // 100)
        for position in spoilt:
            payloads[position] = random.choice(BAD_MESSAGES)
        cases[f"native, {percent}% bad"] = Case("native", payloads, count - len(spoilt))
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sensors", type=int, default=10_000)
    parser.add_argument("--readings", type=int, default=30_000, help="in a batch")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--arrow", action="store_true", help="pass Arrow arrays in place of lists")
    options = parser.parse_args()

    random.seed(0)
    slots = {f"FIT{slot:05}": slot for slot in range(options.sensors)}
    cases = make_cases(list(slots), options.readings)
    decoders = {label: MessageDecoder(MessageSettings(case.format), slots) for label, case in cases.items()}
    seconds = dict.fromkeys(cases, float("inf"))
    for _ in range(options.rounds):
        for label, case in cases.items():
            payloads = pa.array(case.payloads, pa.binary()) if options.arrow else case.payloads
            arrivals = np.full(len(payloads), START)
            started = time.thread_time()
            decoded = decoders[label].decode(payloads, arrivals)
            seconds[label] = min(seconds[label], time.thread_time() - started)
            assert len(decoded.readings) == case.readings, label

    print("| Format | Bytes a reading | ns a reading | Readings a second | Against native |\n|---|--:|--:|--:|--:|")
    for label, case in cases.items():
        count = case.readings or options.readings  # of the flood, its messages
        size, rate = sum(map(len, filter(None, case.payloads))) / count, count / seconds[label]
        ratio = rate * seconds["native"] / options.readings
        print(f"| {label} | {size:.0f} | {1e9 / rate:.0f} | {rate:,.0f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
