"""The contract of a forecasting network."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor

from plantwatch.model.settings import ModelSettings
from plantwatch.model.stacked import Stacked


class Network(Stacked, ABC):
    """Forecasts the tick after each window of a sequence."""

    batch: ClassVar[tuple[int, int]]  # a training step takes this many runs of this many consecutive windows

    def __init__(self, settings: ModelSettings, clusters: Tensor) -> None:
        """`clusters` is [partition, sensor]: each sensor's cluster, or -1 in the padding."""
        super().__init__()
        self.settings = settings

    @abstractmethod
    def forward(self, x: Tensor) -> Tensor:
        """[partition, batch, sensor, time] to [partition, batch, sensor, time - window + 1]."""

    @abstractmethod
    def fix_graph(self) -> None:
        """Store the graph as learnt so far. Outside training, forecasts use the stored one."""

    @abstractmethod
    def links(self) -> Tensor:
        """[partition, sensor, source]: whether the stored graph has that edge."""
