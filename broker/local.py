"""A real Apache Kafka, as one KRaft node on loopback."""

import socket
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from plantwatch.broker.jars import find_java, jar_folder
from plantwatch.broker.tether import tethered
from plantwatch.errors import InputError, PlantwatchError

_HOST = "127.0.0.1"
_START_SECONDS = 120
_SETTINGS = """\
process.roles=broker,controller
node.id=1
listeners={listeners},CONTROLLER://{controller}
advertised.listeners={listeners}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
log.dirs={topics}
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
socket.send.buffer.bytes=-1
socket.receive.buffer.bytes=-1
group.initial.rebalance.delay.ms=0
"""


@contextmanager
def local_broker(data: Path, port: int | None = None) -> Iterator[str]:
    """Runs until the block ends, and gives its HOST:PORT. Topics last in `data`."""
    with start_broker(data, port) as broker:
        yield broker.address


@dataclass(frozen=True)
class Broker:
    address: str
    process: subprocess.Popen[bytes]
    log: Path


@contextmanager
def start_broker(
    data: Path, port: int | None = None, more_settings: str = "", more_listeners: Sequence[str] = ()
) -> Iterator[Broker]:
    java = [find_java(), "-Xmx1g", "-cp", str(jar_folder("broker") / "*")]
    port = free_port(port)
    data.mkdir(parents=True, exist_ok=True)
    settings, log, topics = data / "server.properties", data / "broker.log", data.resolve() / "topics"
    with socket.create_server((_HOST, port)):  # held, or the system may offer the same one again
        address, controller = f"{_HOST}:{port}", f"{_HOST}:{free_port()}"
    listeners = ",".join([f"PLAINTEXT://{address}", *more_listeners])
    settings.write_text(_SETTINGS.format(listeners=listeners, controller=controller, topics=topics) + more_settings)
    log.write_bytes(b"")
    failure = PlantwatchError(f"Kafka did not start (it needs Java 25): the cause is in {log}.")

    if not (topics / "meta.properties").exists():
        formatter = ["kafka.tools.StorageTool", "format", "-c", str(settings), "-t", uuid.uuid4().hex[:22]]
        with tethered([*java, "-XX:TieredStopAtLevel=1", *formatter], log) as formatting:
            if formatting.wait():
                raise failure
    with tethered([*java, "kafka.Kafka", settings], log) as process:
        deadline = time.monotonic() + _START_SECONDS
        while b"Kafka Server started" not in log.read_bytes():
            if process.poll() is not None or time.monotonic() > deadline:
                raise failure
            time.sleep(0.1)
        yield Broker(address, process, log)


def free_port(wanted: int | None = None) -> int:
    try:
        with socket.create_server((_HOST, wanted or 0)) as server:
            return int(server.getsockname()[1])
    except OSError as error:
        raise InputError(f"Port {wanted} is in use or not allowed: choose another.") from error
