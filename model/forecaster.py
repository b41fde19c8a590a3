"""A linear autoregression over the partition, and a network that forecasts what it leaves."""

import torch
from torch import Tensor, nn

from plantwatch.model.egad import Egad
from plantwatch.model.mlad import Mlad
from plantwatch.model.network import Network
from plantwatch.model.settings import ModelSettings
from plantwatch.model.stacked import Dense, Stacked

NETWORKS: dict[str, type[Network]] = {"egad": Egad, "mlad": Mlad}


def lagged(x: Tensor, lags: int) -> Tensor:
    """[..., sensor, time] to [..., time - lags + 1, lag × sensor]: the inputs of the autoregression."""
    return x.mT.contiguous().flatten(-2).unfold(-1, lags * x.shape[-2], x.shape[-2])


class Forecaster(Stacked):
    def __init__(self, settings: ModelSettings, clusters: Tensor) -> None:
        super().__init__()
        partitions, sensors = clusters.shape
        self.settings = settings
        self.clusters = nn.Buffer(clusters)
        self.linear = Dense(partitions, settings.lags * sensors, sensors, gain=0)
        self.network = NETWORKS[settings.model](settings, clusters) if settings.model in NETWORKS else None
        self.gain = nn.Buffer(torch.zeros(partitions, sensors))  # the network's weight in each sensor's forecast

    def forward(self, x: Tensor) -> Tensor:
        """[partition, batch, sensor, time] to the forecast of the tick after each `warm_up` ticks."""
        lags = self.settings.lags
        forecast: Tensor = self.linear(lagged(x[..., self.settings.warm_up - lags :], lags).contiguous()).mT
        if self.network is None:
            return forecast
        return forecast.addcmul(self.gain[:, None, :, None], self.network(x))

    def links(self) -> Tensor:
        """[partition, sensor, source]: the network's graph. The autoregression alone links all sensors."""
        present = self.clusters >= 0
        return present[:, :, None] & present[:, None] if self.network is None else self.network.links()
