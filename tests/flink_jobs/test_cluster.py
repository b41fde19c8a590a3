"""A job manager and two task managers as separate processes, from PyFlink's own scripts."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import msgspec
import pyflink
import pytest

from plantwatch.broker.local import free_port
from plantwatch.broker.tether import tethered
from streams import PARTITIONS, TICKS, assert_same_alarms
from support import descendants, plantwatch, wait_until

FLINK = Path(pyflink.__file__).parent
WORKER_PYTHON = ["-D", f"python.executable={sys.executable}"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("flink"), f"127.0.0.1:{free_port()}"
    settings = {
        "env.java.opts.all": msgspec.yaml.decode((FLINK / "conf/config.yaml").read_bytes())["env"]["java"]["opts"][
            "all"
        ],
        **dict.fromkeys(["jobmanager.rpc.address", "jobmanager.bind-host", "rest.address"], "127.0.0.1"),
        **dict.fromkeys(["rest.bind-address", "taskmanager.host", "taskmanager.bind-host"], "127.0.0.1"),
        "jobmanager.rpc.port": free_port(),
        "rest.port": int(address.split(":")[1]),
        "jobmanager.memory.process.size": "1g",
        "taskmanager.memory.process.size": "2g",
        "taskmanager.memory.jvm-metaspace.size": "512m",  # as docs/deployment.md asks
        "taskmanager.numberOfTaskSlots": 2,
    }
    (folder / "config.yaml").write_bytes(msgspec.yaml.encode(settings))
    (folder / "log4j-console.properties").write_bytes((FLINK / "conf/log4j-console.properties").read_bytes())
    environment = os.environ | {
        "FLINK_CONF_DIR": str(folder),
        "FLINK_LOG_DIR": str(folder),
        "FLINK_PID_DIR": str(folder),
    }

    def get(path):
        try:
            return build_opener(ProxyHandler({})).open(f"http://{address}/{path}").read()
        except OSError:
            return b"{}"

    @contextmanager
    def daemon(name):
        with tethered(["bash", FLINK / f"bin/{name}.sh", "start-foreground"], folder / "out", environment) as process:
            yield process

    with ExitStack() as stack:
        stack.enter_context(daemon("jobmanager"))
        workers = [stack.enter_context(daemon("taskmanager")) for _ in range(2)]
        wait_until(lambda: msgspec.json.decode(get("overview")).get("taskmanagers") == 2)
        yield SimpleNamespace(address=address, workers=workers, environment=environment, get=get)


def submit_command(job, cluster):
    return ["submit", *job.command[1:-1], job.state.as_uri(), "--cluster", cluster.address]


def test_a_worker_without_the_packages_is_named(job, cluster, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    failed = plantwatch(*submit_command(job, cluster), "-D", f"python.executable={tmp_path}/bare/bin/python", status=1)
    assert "install plantwatch on every task manager" in failed.stderr


def test_plain_flink_run_starts_and_resumes_the_job(stretch, job, cluster):
    job.send(job.ticks(0, 400))
    command = ["bash", FLINK / "bin/flink", "run", "-d", "-pyclientexec", sys.executable, "-pyexec", sys.executable]
    command += ["-pym", "plantwatch.cli.main", *submit_command(job, cluster)[:-2], "--from", "earliest"]
    subprocess.run(command, env=cluster.environment, check=True, timeout=300)
    job.wait_for_ticks(400)
    savepoint = plantwatch("stop", "--cluster", cluster.address, *job.outputs).stdout.split()[-1]

    job.send(job.ticks(400))
    subprocess.run([*command[:3], "-s", savepoint, *command[3:]], env=cluster.environment, check=True, timeout=300)
    job.wait_for_ticks(TICKS)
    plantwatch("stop", "--cluster", cluster.address, *job.outputs)
    assert_same_alarms(job.alarms(), stretch.alarms)


def test_a_job_is_stopped_rescaled_and_outlives_a_task_manager(stretch, job, cluster, tmp_path):
    (tmp_path / "run.toml").write_text('[run]\nshards = 2\ncheckpoint_interval = "2s"\n')
    submit = [*submit_command(job, cluster), *WORKER_PYTHON, "--config", tmp_path / "run.toml"]
    stop = ["stop", "--cluster", cluster.address, *job.outputs]
    in_alarm = job.tick_of(stretch.alarms[0]) + 1

    plantwatch(*submit, "--parallelism", 4)
    assert "plantwatch stop" in plantwatch(*submit, status=2).stderr
    job.trickle(job.ticks(0, in_alarm))
    job.wait_for_ticks(in_alarm)
    savepoint = plantwatch(*stop).stdout.split()[-1]
    assert "No job" in plantwatch(*stop, status=2).stderr

    job.trickle(job.ticks(in_alarm, 300))
    plantwatch(*submit, "-D", "python.executable=/no/such/python", status=1)
    assert f"resumed from {savepoint}" in plantwatch(*submit, "--parallelism", 2).stdout
    job.wait_for_checkpoint()
    job.trickle(job.ticks(300, 500))
    for process in max(map(descendants, cluster.workers), key=len):  # the one with the Python workers
        process.kill()
    job.trickle(job.ticks(500))
    job.wait_for_ticks(TICKS)
    plantwatch(*stop)
    assert_same_alarms(job.distinct_alarms(), stretch.alarms)
    assert job.count("ticks") == TICKS * PARTITIONS
