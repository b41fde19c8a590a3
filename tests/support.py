"""Helpers for tests that run the command as a user does, against real Kafka and Flink."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

from plantwatch.broker.client import Kafka

COMMAND = [sys.executable, "-P", "-c", "from plantwatch.cli.main import main; main()"]


def plantwatch(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def started(*arguments):
    """The command in the background, until it is ended or gets Ctrl-C at the end of the block."""
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    ) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(120)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return result


def messages_on(brokers, topic):
    kafka = Kafka(brokers)
    if not kafka.holds_messages(topic):
        return []
    return [json.loads(record.value) for batch in kafka.read(topic, until_end=True) for record in batch]


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if is_alive(process)]


def listening_addresses(processes):
    sockets = [connection for process in alive(processes) for connection in process.net_connections()]
    return {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets if socket.status == psutil.CONN_LISTEN}
