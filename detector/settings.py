"""The settings that a bundle is trained with, and keeps."""

from typing import Annotated

from msgspec import Meta

from plantwatch.model.settings import Count, ModelSettings


class TrainSettings(ModelSettings, frozen=True, forbid_unknown_fields=True, kw_only=True):
    period: str | None = None  # such as "10s"; by default inferred from the history
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    steps: Count = 1500  # at most; training stops earlier when the held-out loss does
    window_step: Count = 1  # ticks between the windows that a network trains on
    device: str = "auto"
    false_alarms_per_day: Annotated[float, Meta(gt=0, le=1e6)] | None = None  # in the whole plant
