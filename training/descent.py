"""A network, by gradient descent with early stopping."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from plantwatch.detector.settings import TrainSettings
from plantwatch.errors import PlantwatchError
from plantwatch.model.network import Network

BLOCKS = 25  # of the history; every fifth is held out
LEARNING_RATE = 1e-2
CHECK_EVERY = 100
CHECK_BATCHES = 16
PATIENCE = 4


def held_out(ticks: Tensor) -> Tensor:
    """Which of the ticks are in the blocks that the network does not train on."""
    return torch.arange(len(ticks), device=ticks.device) * BLOCKS // len(ticks) % 5 == 2


def fit_network(
    network: Network,
    sequence: Tensor,
    targets: Tensor,
    usable: Tensor,
    settings: TrainSettings,
    show: Callable[[float], None],
) -> int:
    """Teach `network` the `targets` [partition, sensor, time] at the `usable` ticks, and return the steps taken.

    Partitions share no weights, so each keeps those of its own best held-out loss.
    """
    runs, run = network.batch
    held = held_out(usable)
    training = _Examples(sequence, targets, usable[~held], settings.window, run, settings.window_step)
    checking = _Examples(sequence, targets, usable[held], settings.window, run, 1)
    checks = [checking.draw(runs) for _ in range(CHECK_BATCHES)]

    def loss(windows: Tensor, wanted: Tensor) -> Tensor:
        """For each partition. Huber's loss, so that a fault in the history does not dominate."""
        known = ~wanted.isnan()
        losses = F.huber_loss(network(windows), wanted.nan_to_num(), reduction="none", delta=2) * known
        return losses.sum((1, 2, 3)) / known.sum((1, 2, 3)).clamp(min=1)

    @torch.no_grad()
    def check() -> Tensor:
        network.fix_graph()
        network.eval()
        losses = torch.stack([loss(*checking.take(ticks)) for ticks in checks]).mean(0)
        network.train()
        if not losses.isfinite().all():
            raise PlantwatchError("Training diverged, so no bundle was written: try another --seed or --model linear.")
        return losses

    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, fused=True)
    least, stale = check(), 0
    best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    for step in range(1, settings.steps + 1):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - (step - 1) / settings.steps)
        optimizer.zero_grad()
        loss(*training.take(training.draw(runs))).sum().backward()
        optimizer.step()
        show(step / settings.steps)
        if step % CHECK_EVERY == 0 or step == settings.steps:
            losses = check()
            better = losses < least
            stale = 0 if (losses < 0.999 * least).any() else stale + 1
            least = least.minimum(losses)
            for name, tensor in network.state_dict().items():
                best[name][better] = tensor[better]
            if stale == PATIENCE:
                break
    network.load_state_dict(best)
    network.eval()
    return step


class _Examples:
    """Runs of consecutive windows whose targets count only at the given ticks."""

    def __init__(self, sequence: Tensor, targets: Tensor, ticks: Tensor, window: int, run: int, step: int) -> None:
        allowed = torch.zeros(sequence.shape[-1], dtype=torch.bool, device=sequence.device)
        allowed[ticks[::step]] = True
        self._ticks, self._window = ticks[::step], window
        self._windows = F.pad(sequence, (0, run)).unfold(-1, window + run - 1, 1).transpose(1, 2)
        self._targets = F.pad(targets.where(allowed, torch.nan), (0, run), value=torch.nan)
        self._targets = self._targets.unfold(-1, run, 1).transpose(1, 2)

    def draw(self, runs: int) -> Tensor:
        return self._ticks[torch.randint(len(self._ticks), (runs,), device=self._ticks.device)]

    def take(self, first_ticks: Tensor) -> tuple[Tensor, Tensor]:
        return self._windows[:, first_ticks - self._window], self._targets[:, first_ticks]
