"""`plantwatch submit` and `plantwatch stop`: a job on a Flink cluster."""

import re
from typing import Annotated

import typer

from plantwatch.cli.groups import with_options
from plantwatch.cli.job import JobOptions
from plantwatch.cli.options import AlarmTopic, Brokers, BundlePath, KafkaConfig, progress, results
from plantwatch.errors import InputError

_CLUSTER = typer.Option(metavar="HOST:PORT", help="The job manager's REST address.")


@with_options
def submit(
    bundle: BundlePath,
    cluster: Annotated[str | None, _CLUSTER] = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="URI", help="For checkpoints and savepoints. All of the cluster must reach it."),
    ] = None,
    savepoint: Annotated[
        str | None, typer.Option(metavar="URI", help="Resume from this. By default, from where the job stopped.")
    ] = None,
    *,
    options: JobOptions,
) -> None:
    """Send the job to a Flink cluster, with its jar, code and bundle."""
    from plantwatch.flink_jobs.cluster import submit_job
    from plantwatch.flink_jobs.rest import Cluster

    if (cluster or state) and not re.match(r"\w+:/", state or ""):
        raise InputError("Give --state as a URI that all of the cluster reaches, such as s3://bucket/plantwatch.")
    with progress.status("Starting the job"):
        done = submit_job(options.launch(bundle), Cluster(cluster) if cluster else None, state, savepoint)
    resumed = f", resumed from {done.savepoint}" if done.savepoint else ""
    results.print(f"Submitted job {done.flink_id} with bundle {done.job.origin.bundle}{resumed}")


def stop(
    cluster: Annotated[str, _CLUSTER],
    brokers: Brokers,
    alarm_topic: AlarmTopic = "alarms",
    kafka_config: KafkaConfig = None,
) -> None:
    """Stop a cluster's job with a savepoint, from which the next `submit` resumes."""
    from plantwatch.broker.client import Kafka
    from plantwatch.flink_jobs.cluster import stop_job
    from plantwatch.flink_jobs.job import RunSettings
    from plantwatch.flink_jobs.rest import Cluster

    savepoint = stop_job(Kafka(brokers, kafka_config), RunSettings(alarm_topic=alarm_topic), Cluster(cluster))
    results.print(f"Stopped with the savepoint {savepoint}")
