"""The commands' steps on data frames, for notebooks and schedulers. Nothing here starts Java."""

from plantwatch.api.steps import Result, read_alarms, score, train
from plantwatch.detector.bundle import Bundle
from plantwatch.errors import InputError, PlantwatchError
from plantwatch.ingest.history import HistorySettings
from plantwatch.training.calibration import recalibrate

__all__ = [
    "Bundle",
    "HistorySettings",
    "InputError",
    "PlantwatchError",
    "Result",
    "read_alarms",
    "recalibrate",
    "score",
    "train",
]
