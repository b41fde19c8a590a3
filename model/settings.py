"""What shapes a forecaster. Nothing here imports torch, so that a bundle can be read without it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Part = Literal["linear", "embedding", "edge", "sampling", "output", "graph", "mask", "heads"]

PARTS: dict[str, tuple[Part, ...]] = {
    "egad": ("linear", "embedding", "edge", "sampling", "output", "graph"),
    "mlad": ("linear", "mask", "heads"),
    "linear": (),
}
MLAD_REACH = 13  # the ticks that its convolutions see


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    model: Literal["egad", "mlad", "linear"] = "egad"
    window: Count = 100  # ticks that a network sees
    lags: Count = 5  # ticks that the linear path sees
    neighbours: Count = 13  # the k of the top-k graph
    width: Count = 16  # of the embeddings, and of EGAD's features
    without: tuple[Part, ...] = ()  # parts switched off, for ablations

    def __post_init__(self) -> None:
        if self.lags > self.warm_up:
            raise ValueError(f"`window` must be at least `lags`, which is {self.lags}")
        if self.model == "mlad" and self.window < MLAD_REACH:
            raise ValueError(f"`window` must be at least {MLAD_REACH} for mlad")
        if unknown := set(self.without) - set(PARTS[self.model]):
            raise ValueError(f"{self.model} has no part `{min(unknown)}` to go `without`")

    @property
    def warm_up(self) -> int:
        """The ticks that a forecast is made from."""
        return self.lags if self.model == "linear" else self.window
