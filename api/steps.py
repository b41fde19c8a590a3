"""Train, score and read alarms. Settings have the names that they have in the settings file."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from plantwatch.alarms.ledger import read_alarm
from plantwatch.alarms.message import Alarm
from plantwatch.api.frames import Place, Source, alarms_frame, open_history, scores_frame
from plantwatch.broker.client import Kafka
from plantwatch.detector.bundle import Bundle
from plantwatch.detector.settings import TrainSettings
from plantwatch.errors import InputError
from plantwatch.evaluation.backtest import spool_backtest
from plantwatch.evaluation.caveats import find_caveats
from plantwatch.evaluation.metrics import Figures
from plantwatch.evaluation.report import Record, write_report
from plantwatch.evaluation.summary import known_faults, summarise
from plantwatch.ingest.history import HistorySettings
from plantwatch.ingest.history.census import name_some
from plantwatch.partitioner.partitions import read_partitions
from plantwatch.training.plan import plan_training
from plantwatch.training.train import train_bundle


@dataclass(frozen=True, eq=False)
class Result:
    scores: pl.DataFrame  # a row for each tick
    alarms: pl.DataFrame  # a row for each alarm
    messages: list[Alarm]  # as the live job would have published them
    figures: Figures | None  # against the labels, if there are any
    notes: tuple[str, ...]  # how the history was read


def train(
    history: Source,
    *,
    model: Literal["egad", "mlad", "linear"] | None = None,
    false_alarms_per_day: float | None = None,
    partitions: Place | None = None,
    reading: HistorySettings | None = None,
    **settings: object,
) -> Bundle:
    """Learn what is normal, as `plantwatch train` does. `settings` are those of the file's [train], such as `steps`."""
    settings |= {"model": model, "false_alarms_per_day": false_alarms_per_day}
    try:
        checked = msgspec.convert({name: value for name, value in settings.items() if value is not None}, TrainSettings)
    except msgspec.ValidationError as error:
        raise InputError(f"A setting is wrong ({error}): see `plantwatch train --help`.") from error
    layout = read_partitions(Path(partitions)) if partitions else None
    bundle = train_bundle(plan_training(open_history(history, reading), checked, layout))
    if left_out := bundle.manifest.training.left_out:
        warnings.warn(f"left out, as they have no value or no partition: {name_some(left_out)}", stacklevel=2)
    return bundle


def score(
    bundle: Bundle | Place,
    history: Source,
    *,
    report: Place | None = None,
    truth: Place | None = None,
    reading: HistorySettings | None = None,
    device: str = "auto",
) -> Result:
    """What the live job would have said, as `plantwatch score` and `plantwatch evaluate` tell it."""
    if not isinstance(bundle, Bundle):
        bundle = Bundle.load(Path(bundle))
    read = open_history(history, reading).as_trained(bundle.grid.slots(), bundle.manifest.training.interpolated)
    faults = known_faults(read, Path(truth) if truth else None)
    record = Record(bundle, read.span) if report else None
    backtest = spool_backtest(bundle, read, device, watch=record.add if record else None)
    for caveat in find_caveats(bundle, read, backtest):
        warnings.warn(caveat, stacklevel=2)
    if report and record:
        write_report(Path(report), bundle, read, backtest, record, faults)
    figures = summarise(backtest, bundle.grid.period, faults).figures
    return Result(scores_frame(backtest.load()), alarms_frame(backtest.alarms), backtest.alarms, figures, read.notes)


def read_alarms(brokers: str, topic: str = "alarms", kafka_config: Place | None = None) -> pl.DataFrame:
    """A row for each alarm that is on the topic now."""
    batches = Kafka(brokers, Path(kafka_config) if kafka_config else None).read(topic, until_end=True)
    return alarms_frame([alarm for batch in batches for record in batch if (alarm := read_alarm(record.value))])
