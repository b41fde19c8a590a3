"""`plantwatch loadtest`: the highest rate that a job holds, and its latency."""

import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantwatch.cli.options import Device, KafkaConfig, load_settings, progress, results
from plantwatch.cli.train import train
from plantwatch.errors import InputError

if TYPE_CHECKING:
    from plantwatch.operations.loadtest import Step

HISTORY_TICKS, TRAINING_STEPS = 3_000, 50


def loadtest(
    sensors: Annotated[int, typer.Option(min=3, help="The simulated plant's size.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="With --sensors, it picks the plant.")] = 0,
    bundle: Annotated[Path | None, typer.Option(help="Trained on that plant. By default one is, briefly.")] = None,
    brokers: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="By default, a local Kafka.")] = None,
    topic: Annotated[str | None, typer.Option(help="Of a job that is running already, with --bundle.")] = None,
    alarm_topic: Annotated[str | None, typer.Option(help="That job's. By default `alarms`.")] = None,
    append: Annotated[bool, typer.Option("--append", help="Send to a --topic that holds messages.")] = False,
    rate: Annotated[float, typer.Option(min=1, help="The first step's readings a second. It doubles.")] = 25_000,
    max_rate: Annotated[float, typer.Option(min=1, help="The last step's.")] = 6_400_000,
    step: Annotated[str, typer.Option(metavar="DURATION", help="How long each rate is kept.")] = "15s",
    parallelism: Annotated[int | None, typer.Option(help="Of the local job. By default 1.")] = None,
    device: Device = None,
    kafka_config: KafkaConfig = None,
) -> None:
    """Send a simulated plant at rising rates, and report the highest held, the latency and the faults caught."""
    from plantwatch.broker.client import Kafka
    from plantwatch.broker.local import local_broker
    from plantwatch.detector.bundle import Bundle
    from plantwatch.flink_jobs.board import StatusBoard
    from plantwatch.flink_jobs.job import RunSettings
    from plantwatch.flink_jobs.launch import Launch
    from plantwatch.flink_jobs.local import local_job
    from plantwatch.flink_jobs.preview import Preview
    from plantwatch.generator.files import write_history
    from plantwatch.generator.sender import open_topic
    from plantwatch.generator.simulation import SimulationSettings, simulate
    from plantwatch.ingest.messages import MessageSettings
    from plantwatch.ingest.times import parse_duration
    from plantwatch.operations.loadtest import LoadTest, Step, doubling

    if (topic or alarm_topic) and not (topic and brokers and bundle):
        raise InputError("To test a job that is running, give its --brokers, --topic and --bundle.")
    seconds, own = parse_duration(step) / 1000, f"plantwatch-loadtest-{uuid.uuid4().hex[:8]}"
    names = {"topic": topic, "alarm_topic": alarm_topic} if topic else {"topic": own, "alarm_topic": f"{own}.alarms"}
    settings = load_settings(RunSettings, None, "run", parallelism=parallelism, device=device, **names)
    past = simulate(SimulationSettings(sensors, HISTORY_TICKS, seed))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="plantwatch-loadtest-")))
        if bundle is None:
            write_history(past, folder / "history.parquet")
            train(folder / "history.parquet", bundle := folder / "bundle", steps=TRAINING_STEPS, device=device)
        model = Bundle.load(bundle)
        kafka = Kafka(brokers, kafka_config) if brokers else Kafka(stack.enter_context(local_broker(folder / "kafka")))
        open_topic(kafka, settings.topic, append)
        if topic:
            board = StatusBoard(kafka, settings.status_topic)
            following = board.follow()
        else:
            stack.callback(kafka.delete_topics, [settings.topic, *settings.outputs])
            job = stack.enter_context(local_job(Launch(bundle, kafka, settings, start="earliest"), folder / "state"))
            board, following = job.board, job.follow()
        start = max(
            past.settings.end, Preview(settings.feed(kafka), model.grid.slots(), MessageSettings()).newest_time() + 1
        )
        test = LoadTest(kafka, settings, model, past.plant, start, board, following)
        progress.print(f"Warming up the job on {settings.topic}")
        steps: list[Step] = []
        for done in test.run(doubling(min(rate, max_rate), max_rate), seconds):
            if not steps:
                results.print(
                    "  readings/s        sent     lag    latency: p50      p95      p99  alarms  faults caught"
                )
            steps.append(done)
            results.print(_row(done))
    results.print(_conclusion(steps), style="bold")


def _row(step: "Step") -> str:
    import numpy as np

    percentiles = np.percentile(step.latencies or [np.nan], [50, 95, 99])
    latencies = "".join(f"{'-':>9}" if np.isnan(latency) else f"{1000 * latency:>6,.0f} ms" for latency in percentiles)
    return (
        f"{step.rate:>12,.0f}{step.sent_rate:>12,.0f}{step.lag:>6.1f} s       {latencies}"
        f"{len(step.latencies):>8,}  {step.caught:,} of {step.faults:,}"
    )


def _conclusion(steps: list["Step"]) -> str:
    held, last = [step.rate for step in steps if step.was_held], steps[-1]
    highest = f"Highest rate held: {held[-1]:,.0f} readings a second." if held else "No rate was held."
    if last.was_held:
        return f"{highest} That is --max-rate."
    limit = "the job fell behind" if last.was_sent else "this machine could not send fast enough"
    return f"{highest} At {last.rate:,.0f} {limit}."
