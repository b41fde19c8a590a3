"""The process that hosts a job in Flink's local cluster until SIGTERM, then stops it with a savepoint.

python -m plantwatch.flink_jobs.driver STATE_FOLDER
"""

import os
import signal
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

from pyflink.common import Configuration, JobClient
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.java_gateway import get_gateway

from plantwatch.broker.jars import jar_folder
from plantwatch.flink_jobs.graph import FLINK_SETTINGS, build_graph
from plantwatch.flink_jobs.state import StateFolder
from plantwatch.ingest.times import parse_duration


def local_environment(settings: Mapping[str, object]) -> StreamExecutionEnvironment:
    # Left alone, PyFlink runs a local job's workers as threads of this process, under one GIL.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
    os.environ.setdefault("JVM_ARGS", "-XX:+UseParallelGC")
    _bind_to_loopback()
    configuration = Configuration()
    local = {
        "jobmanager.bind-host": "127.0.0.1",
        "python.executable": sys.executable,
        "pipeline.jars": ";".join(jar.as_uri() for jar in jar_folder("connector").glob("*.jar")),
    }
    for name, value in (local | dict(settings)).items():
        configuration.set_string(name, str(value))
    return StreamExecutionEnvironment.get_execution_environment(configuration)


def drive(state: StateFolder) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    job = state.read_job()
    settings = FLINK_SETTINGS | {
        "parallelism.default": job.settings.parallelism,
        "execution.checkpointing.interval": f"{parse_duration(job.settings.checkpoint_interval)} ms",
        "execution.checkpointing.dir": state.checkpoints.as_uri(),
        "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
        # A broker that is away costs a restart every two minutes, for ever. A job that cannot run gives up.
        "restart-strategy.type": "failure-rate",
        "restart-strategy.failure-rate.max-failures-per-interval": 3,
        "restart-strategy.failure-rate.failure-rate-interval": "1 min",
    }
    if latest := state.latest():
        settings["execution.state-recovery.path"] = latest.as_uri()
    env = local_environment(settings)
    build_graph(env, job)
    client = env.execute_async("plantwatch")
    result = client.get_job_execution_result()
    while not stopping.wait(0.1):
        if result.done():
            result.result()  # raises the cause
    _stop_with_savepoint(client, state.savepoints)


def _bind_to_loopback() -> None:
    """Makes this JVM's "any address" the loopback one.

    The servers through which Flink talks to Python workers ask for no password, listen on any address, and have no
    setting for it.
    """
    jvm = get_gateway().jvm
    implementation = jvm.Class.forName("java.net.InetAddress").getDeclaredField("impl")
    implementation.setAccessible(True)
    any_address = implementation.get(None).getClass().getDeclaredField("anyLocalAddress")
    any_address.setAccessible(True)
    any_address.set(implementation.get(None), jvm.java.net.InetAddress.getLoopbackAddress())


def _stop_with_savepoint(client: JobClient, folder: Path) -> None:
    # PyFlink's own method leaves out an argument, and throws.
    canonical = get_gateway().jvm.org.apache.flink.core.execution.SavepointFormatType.CANONICAL
    client._j_job_client.stopWithSavepoint(False, folder.as_uri(), canonical).get()


if __name__ == "__main__":
    drive(StateFolder(Path(sys.argv[1])))
