"""What is decided before training starts: the period, the sensors and their partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from plantwatch.detector.downtime import Downtime
from plantwatch.detector.settings import TrainSettings
from plantwatch.errors import InputError
from plantwatch.ingest.columns import take_columns
from plantwatch.ingest.history import History
from plantwatch.ingest.table import Table, tabulate
from plantwatch.ingest.times import format_duration, parse_duration
from plantwatch.partitioner.partitions import Partition
from plantwatch.partitioner.split import PartitionSettings, partition_sensors
from plantwatch.training.survey import Survey, survey_table

LEAST_TICKS = 100  # after the warm-up
READING_SECONDS = 1e-6
STEP_SECONDS = {"linear": 0, "egad": 1.3e-4, "mlad": 2e-4}  # for each sensor


@dataclass(frozen=True, eq=False)
class Plan:
    table: Table
    partitions: tuple[Partition, ...]
    settings: TrainSettings
    usable: NDArray[np.int64]  # the rows of the table that have a full window before them
    empty: tuple[str, ...]  # sensors left out, as they have no value
    unassigned: tuple[str, ...]  # sensors left out, as the given partitions do not list them
    survey: Survey
    interpolated: bool | None  # as the history is

    def cpu_seconds(self) -> float:
        """A rough cost, for one core of a recent server."""
        columns = len(self.partitions) * max(len(partition.sensors) for partition in self.partitions)
        step = STEP_SECONDS[self.settings.model]
        return 1 + columns * (len(self.table.times) * READING_SECONDS + self.settings.steps * step)


def plan_training(
    history: History, settings: TrainSettings, partitions: Sequence[Partition] | PartitionSettings | None = None
) -> Plan:
    """`partitions` is either the partitions, or how to find them."""
    table = tabulate(history, parse_duration(settings.period) if settings.period else None, settings.average)
    downtime = Downtime(settings.downtime, table.columns)
    running = ~downtime.covers(table.times, table.values[:, [table.columns[name] for name in downtime.sensors]])
    if not running.any():
        raise InputError("All of the history is downtime: check --downtime.")
    table = table.keep(running)
    survey = survey_table(table)
    sensors = list(survey.profiles)
    if not sensors:
        raise InputError("The history holds no numeric reading: check its columns, and --from and --until.")
    usable = _usable_rows(table, settings)
    if partitions is None or isinstance(partitions, PartitionSettings):
        values = table.values
        if len(sensors) < len(table.sensors):
            values = take_columns(values, np.array([table.columns[name] for name in sensors]))
        partitions = partition_sensors(sensors, values, history.locations, partitions or PartitionSettings())

    listed, known = {name for partition in partitions for name in partition.sensors}, set(sensors)
    kept = [
        msgspec.structs.replace(partition, sensors=names)
        for partition in partitions
        if (names := tuple(sorted(known.intersection(partition.sensors))))
    ]
    if not kept:
        raise InputError("No sensor of the partitions has a value in the history: run `plantwatch partition` on it.")
    Downtime(settings.downtime, listed & known)  # a condition's sensor must be modelled
    empty = tuple(sorted(listed.union(history.sensors) - known))
    return Plan(
        table, tuple(kept), settings, usable, empty, tuple(sorted(known - listed)), survey, history.interpolated
    )


def _usable_rows(table: Table, settings: TrainSettings) -> NDArray[np.int64]:
    warm_up = settings.warm_up
    usable = np.flatnonzero(table.times[warm_up:] - table.times[:-warm_up] == warm_up * table.period) + warm_up
    if len(usable) < LEAST_TICKS:
        raise InputError(
            f"The history has {len(usable)} ticks of {format_duration(table.period)} that follow {warm_up} unbroken "
            f"ones, and training needs {LEAST_TICKS}: give it more history, or a shorter --window."
        )
    return usable
