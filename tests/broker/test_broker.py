import os
import signal
import socket
import subprocess
import sys

import pytest
from confluent_kafka import Producer

from plantwatch.broker.client import Kafka
from plantwatch.broker.jars import jar_folder
from plantwatch.broker.local import free_port
from plantwatch.errors import InputError
from support import alive, descendants, listening_addresses, messages_on, plantwatch, started, wait_until


@pytest.mark.stream
def test_the_broker_keeps_its_topics_stays_on_loopback_and_never_outlives_its_command(tmp_path):
    address = f"127.0.0.1:{(port := free_port())}"
    for run, ending in enumerate([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]):
        with started("broker", "--port", port, "--data", tmp_path / "with space") as process:
            assert address in process.stdout.readline()
            Kafka(address).create_topic("kept")
            producer = Producer({"bootstrap.servers": address, "log_level": 0})
            producer.produce("kept", str(run))
            producer.flush()
            assert messages_on(address, "kept") == list(range(run + 1))
            family = descendants(process)
            assert listening_addresses(family) == {"127.0.0.1"}
            process.send_signal(ending)
            process.wait()
        if ending == signal.SIGKILL:
            wait_until(lambda: not alive(family))  # noqa: B023
        else:
            assert (process.returncode, alive(family)) == (0, [])


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in plantwatch("broker", "--port", port, "--data", tmp_path, status=2).stderr


def test_a_missing_tool_gets_one_line(tmp_path):
    (tmp_path / "bin").mkdir()
    bare = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
    assert plantwatch("jars", status=1, env=bare).stderr == "error: java is missing from PATH: install Java 25.\n"
    (tmp_path / "bin" / "java").touch(0o755)
    (line,) = plantwatch("jars", status=1, env=bare).stderr.splitlines()
    assert "mvn is missing" in line


def test_a_folder_of_jars_needs_no_maven(tmp_path):
    plantwatch("jars", "--out", tmp_path / "jars")
    offline = {"PATH": os.devnull, "HOME": str(tmp_path), "PLANTWATCH_JARS": str(tmp_path / "jars")}
    assert plantwatch("jars", env=offline).stdout.split() == [
        str(tmp_path / "jars" / n) for n in ("broker", "connector")
    ]
    assert len(list((tmp_path / "jars/broker").iterdir())) == len(list(jar_folder("broker").iterdir()))


def test_an_unreachable_broker_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        (line,) = plantwatch("alarms", "--brokers", address, status=1).stderr.splitlines()
    assert f"Kafka at {address} failed" in line


def test_an_address_needs_its_port():
    with pytest.raises(InputError, match="HOST:PORT"):
        Kafka("localhost")


def test_a_topics_name_is_checked(brokers):
    with pytest.raises(InputError, match="cannot name a topic"):
        Kafka(brokers).create_topic("a;b")


def test_a_read_that_is_left_unfinished_does_not_keep_python_from_ending(brokers, topic):
    Kafka(brokers).create_topic(topic)
    program = f"from plantwatch.broker.client import Kafka; next(batches := Kafka({brokers!r}).read({topic!r}))"
    assert subprocess.run([sys.executable, "-P", "-c", program], timeout=30).returncode == 0
