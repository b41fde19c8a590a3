"""The process that hosts a job in Flink's local cluster until SIGTERM, then stops it with a savepoint.

python -m plantwatch.flink_jobs.driver STATE_FOLDER
"""

import os
import signal
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

from pyflink.common import JobClient
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.java_gateway import get_gateway

from plantwatch.flink_jobs.graph import build_graph, environment, jars, job_settings
from plantwatch.flink_jobs.state import StateFolder


def local_environment(settings: Mapping[str, object]) -> StreamExecutionEnvironment:
    # Left alone, the young generation grows to gigabytes, and gains nothing by it.
    os.environ.setdefault("JVM_ARGS", "-XX:+UseParallelGC -XX:MaxNewSize=512m")
    _bind_to_loopback()
    local = {"jobmanager.bind-host": "127.0.0.1", "python.executable": sys.executable}
    return environment(local | dict(settings))


def drive(state: StateFolder) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    job = state.read_job()
    settings = job_settings(job) | {"execution.checkpointing.dir": state.checkpoints(job.origin).as_uri()}
    if latest := state.latest():
        settings["execution.state-recovery.path"] = latest.as_uri()
    if job.settings.metrics_port:
        settings |= {
            "pipeline.jars": jars("plugins/metrics-prometheus/*.jar"),
            "metrics.reporter.prom.factory.class": "org.apache.flink.metrics.prometheus.PrometheusReporterFactory",
            "metrics.reporter.prom.port": job.settings.metrics_port,
        }
    env = local_environment(settings | job.settings.flink)
    build_graph(env, job, job.kafka())
    client = env.execute_async(job.settings.job_name)
    result = client.get_job_execution_result()
    while not stopping.wait(0.1):
        if result.done():
            result.result()  # raises the cause
    _stop_with_savepoint(client, state.checkpoints(job.origin))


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
