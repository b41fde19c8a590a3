"""What shapes a forecaster. Nothing here imports torch, so that a bundle can be read without it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Part = Literal["linear", "embedding", "edge", "sampling", "output", "graph"]


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    model: Literal["egad", "linear"] = "egad"
    window: Count = 100  # ticks that a network sees
    lags: Count = 5  # ticks that the linear path sees
    neighbours: Count = 13  # the k of the top-k graph
    width: Count = 32  # of EGAD's embeddings and features
    without: tuple[Part, ...] = ()  # parts switched off, for ablations

    def __post_init__(self) -> None:
        if self.lags > self.warm_up:
            raise ValueError(f"`window` must be at least `lags`, which is {self.lags}")
        if self.model == "linear" and self.without:
            raise ValueError("the linear model has no parts to go `without`")

    @property
    def warm_up(self) -> int:
        """The ticks that a forecast is made from."""
        return self.lags if self.model == "linear" else self.window
