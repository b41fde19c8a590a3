"""Sends a job to a cluster with its jar, code and bundle, and stops it there."""

import os
import shutil
import tempfile
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

from plantwatch.broker.client import Kafka
from plantwatch.errors import InputError, PlantwatchError
from plantwatch.flink_jobs.board import StatusBoard
from plantwatch.flink_jobs.job import Job, Origin, RunSettings
from plantwatch.flink_jobs.journal import Journal, Stopped
from plantwatch.flink_jobs.launch import Launch, now, root_cause
from plantwatch.flink_jobs.rest import ENDED, Cluster

_WORKER_PACKAGES = ("alarms", "broker", "detector", "errors", "flink_jobs", "ingest", "model", "partitioner")
_BUNDLE = "bundle"  # the folder in which a worker finds it


class Submitted(NamedTuple):
    job: Job
    flink_id: str
    savepoint: str | None


def submit_job(launch: Launch, cluster: Cluster | None, state: str | None, savepoint: str | None) -> Submitted:
    """With no cluster, it goes wherever the `flink run` or the operator that started this process sends it."""
    if cluster:
        _check(cluster, launch.settings)
        origin, savepoint = _resume_point(launch, cluster, state, savepoint)
    elif "PYFLINK_GATEWAY_PORT" in os.environ:
        from plantwatch.flink_jobs.graph import may_restore

        last = launch.journal.last_start
        origin = last.origin if last and last.origin.bundle == launch.bundle.id and may_restore() else None
    else:
        raise InputError("Give the job manager as --cluster HOST:PORT, or start this through `flink run`.")
    if origin:
        launch.check_origin(origin, savepoint or "The job")
    job = launch.prepare(origin, _BUNDLE)
    launch.record_start(job, state, resumed=origin is not None)

    settings: dict[str, object] = {}
    if cluster:
        host, port = cluster.address.split(":")
        settings |= {"execution.target": "remote", "rest.address": host, "rest.port": port}
        settings["$internal.pipeline.job-id"] = job.run  # so that the journal names the job's checkpoints
    if state:
        settings["execution.checkpointing.dir"] = state
    if savepoint:
        settings["execution.state-recovery.path"] = savepoint
    board = StatusBoard(launch.kafka, job.settings.status_topic, job.run)
    try:
        flink_id = _execute(launch, job, settings)
        if cluster:
            _await_start(cluster, flink_id, board)
    except PlantwatchError:
        launch.record_stop(job, None)
        raise
    return Submitted(job, flink_id, savepoint)


def stop_job(kafka: Kafka, settings: RunSettings, cluster: Cluster) -> str:
    """Returns the savepoint, which the journal keeps for the next `submit`."""
    journal, found = Journal(kafka, settings), cluster.newest_job(settings.job_name)
    if not (last := journal.last_start) or not found or found[1] in ENDED:
        raise InputError(f"No job for {settings.alarm_topic!r} runs at {cluster.address}: check --alarm-topic.")
    savepoint = cluster.stop(found[0], last.state and f"{last.state.rstrip('/')}/savepoints")
    journal.write(Stopped(now(), last.run, savepoint))
    return savepoint


def _check(cluster: Cluster, settings: RunSettings) -> None:
    theirs, ours = cluster.version(), metadata.version("apache-flink")
    if theirs.split(".")[:2] != ours.split(".")[:2]:
        raise InputError(
            f"The cluster runs Flink {theirs}, and plantwatch needs {ours}: use a cluster of that version."
        )
    if (found := cluster.newest_job(settings.job_name)) and found[1] not in ENDED:
        raise InputError(f"A job for {settings.alarm_topic!r} is running there: end it with `plantwatch stop` first.")


def _resume_point(
    launch: Launch, cluster: Cluster, state: str | None, savepoint: str | None
) -> tuple[Origin | None, str | None]:
    last = launch.journal.last_start
    if last is None and savepoint:
        raise InputError(f"No job has run for {launch.settings.alarm_topic!r}: give the savepoint's --alarm-topic.")
    if last is None or (launch.start is not None and last.origin.bundle != launch.bundle.id):
        return None, None
    if not savepoint and state != last.state:
        return None, None
    before = launch.last_word()
    savepoint = savepoint or _latest_saved(launch.journal, cluster, last.origin, before)
    if not (savepoint or launch.start) and before.scored_until >= 0:
        raise InputError("The last job's checkpoint is not known: give it as --savepoint, or give --take-over.")
    return (last.origin, savepoint) if savepoint else (None, None)


def _latest_saved(journal: Journal, cluster: Cluster, origin: Origin, before: StatusBoard) -> str | None:
    """The savepoint that `stop` took, or else the last checkpoint, of the last run that got as far as to report."""
    heard = {status.run for status in before.shards.values()}
    run = next((start.run for start in journal.starts() if start.origin.id == origin.id and start.run in heard), None)
    if run and (stopped := journal.stop_of(run)) and stopped.savepoint:
        return stopped.savepoint
    with suppress(PlantwatchError):  # the job manager may have forgotten it
        return run and cluster.latest_checkpoint(run)
    return None


def _execute(launch: Launch, job: Job, settings: dict[str, object]) -> str:
    from py4j.protocol import Py4JJavaError
    from pyflink.util.exceptions import JavaException

    from plantwatch.flink_jobs.graph import build_graph, environment, jars, job_settings

    with tempfile.TemporaryDirectory(prefix="plantwatch-") as scratch:
        code = Path(scratch, "code")
        for package in _WORKER_PACKAGES:
            (folder,) = import_module(f"plantwatch.{package}").__path__
            shutil.copytree(folder, code / "plantwatch" / package, ignore=shutil.ignore_patterns("__pycache__"))
        settings["pipeline.jars"] = jars("opt/flink-python-*.jar")  # a cluster's class path lacks it
        env = environment(job_settings(job) | settings | job.settings.flink)
        env.add_python_file(str(code))
        env.add_python_archive(shutil.make_archive(f"{scratch}/{_BUNDLE}", "zip", launch.bundle_path), _BUNDLE)
        try:
            build_graph(env, job, launch.kafka)
            return str(env.execute_async(job.settings.job_name).get_job_id())
        except (Py4JJavaError, JavaException) as error:
            raise PlantwatchError(f"Flink did not take the job ({root_cause(str(error))}): see its log.") from None


def _await_start(cluster: Cluster, flink_id: str, board: StatusBoard) -> None:
    for polls, _ in enumerate(board.follow()):
        if board.is_whole:
            return
        if polls % 10 == 0 and (cause := cluster.failure(flink_id)):
            with suppress(PlantwatchError):  # it may have ended already
                cluster.cancel(flink_id)
            fix = "see Flink's web page"
            if any(
                sign in cause for sign in ("No module named", "Cannot run program", "Failed to execute the command")
            ):
                fix = "install plantwatch on every task manager, and name its Python with -D python.executable=PATH"
            raise PlantwatchError(f"The job failed as it started ({cause}): {fix}.")
