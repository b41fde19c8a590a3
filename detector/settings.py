"""The settings that a bundle is trained with, and keeps."""

from typing import Annotated, Literal

from msgspec import Meta

from plantwatch.model.settings import Count, ModelSettings

HOUR, DAY = 3_600_000, 86_400_000  # milliseconds


class TrainSettings(ModelSettings, frozen=True, forbid_unknown_fields=True, kw_only=True):
    period: str | None = None  # such as "10s"; by default inferred from the history
    average: bool = False  # a tick takes the mean of its readings, as a historian that averages does
    downtime: tuple[str, ...] = ()  # time ranges, and conditions such as "P101 == 0"
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    steps: Count = 1000  # at most; training stops earlier when the held-out loss does
    window_step: Count = 1  # ticks between the windows that a network trains on
    device: str = "auto"
    scorer: Literal["default", "paper"] = "default"
    adaptation_hours: Annotated[float, Meta(ge=0, le=1e6)] = 1.5  # how slowly thresholds follow drift; 0 is never
    false_alarms_per_day: Annotated[float, Meta(ge=1e-6, le=1e6)] | None = None  # in the whole plant

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scorer == "paper" and self.false_alarms_per_day is not None:
            raise ValueError("the papers' threshold is the highest score, so it takes no `false_alarms_per_day`")
