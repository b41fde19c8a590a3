"""A plan to a calibrated bundle."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from plantwatch.detector.bundle import Arrays, Bundle, Manifest, Summary
from plantwatch.detector.devices import resolve_device
from plantwatch.detector.pipeline import Pipeline
from plantwatch.detector.settings import DAY, TrainSettings
from plantwatch.partitioner.umap_dbscan import cluster_sensors
from plantwatch.training.calibration import describe_scores, find_thresholds, sensor_limits
from plantwatch.training.fit import fit_pipeline
from plantwatch.training.plan import Plan

# Partitions train side by side, as many as fit in the cache or the memory of the device.
STACK_SENSORS = {"cpu": 128, "cuda": 16384}
STACK_READINGS = 2**27


def train_bundle(plan: Plan, show: Callable[[float], None] = lambda done: None) -> Bundle:
    """`show` is told the share of the work that is done."""
    table, settings = plan.table, plan.settings
    device = resolve_device(settings.device)
    grid = table.grid([partition.sensors for partition in plan.partitions])
    height = max(1, min(STACK_SENSORS[device], STACK_READINGS // len(table.times)) // grid.width)
    stacks = [grid.partitions[top : top + height] for top in range(0, len(grid.partitions), height)]
    usable = torch.as_tensor(plan.usable, device=device)
    days = torch.as_tensor(table.times / DAY, device=device)

    fitted: list[Arrays] = []
    steps = 0

    def show_stack(done: float) -> None:
        show((len(fitted) + done) / len(stacks))

    with torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
        torch.manual_seed(settings.seed)
        for stack in stacks:
            values = _stack_values(plan, stack, grid.width)
            pipeline = Pipeline(settings, torch.as_tensor(_clusters(values, settings))).to(device)
            score, taken = fit_pipeline(
                pipeline,
                torch.as_tensor(values, device=device),
                days,
                usable,
                settings,
                show_stack,
            )
            weights = {name: tensor.cpu().numpy() for name, tensor in pipeline.state_dict().items()}
            sizes = np.array([len(sensors) for sensors in stack])
            described = describe_scores(score.double().cpu().numpy(), sizes, settings)
            fitted.append(weights | sensor_limits(values) | described)
            steps = max(steps, taken)

    arrays = {name: np.ascontiguousarray(np.concatenate([part[name] for part in fitted])) for name in fitted[0]}
    arrays |= {"sensor_hold": grid.sensor_hold, "partition_hold": grid.partition_hold}
    arrays |= {"profile": plan.survey.pack(grid.partitions)}
    arrays["threshold"] = find_thresholds(arrays, settings, table.period)
    span, left_out = (int(table.times[0]), int(table.times[-1])), plan.empty + plan.unassigned
    summary = Summary(*span, len(table.times), steps, left_out, bool(plan.interpolated))
    return Bundle(Manifest(table.period, plan.partitions, settings, summary), arrays)


def _stack_values(plan: Plan, stack: Sequence[Sequence[str]], width: int) -> NDArray[np.float64]:
    columns = plan.table.columns
    values = np.full((len(stack), len(plan.table.times), width), np.nan)
    for row, names in enumerate(stack):
        values[row, :, : len(names)] = plan.table.values[:, [columns[name] for name in names]]
    return values


def _clusters(values: NDArray[np.float64], settings: TrainSettings) -> NDArray[np.int64]:
    """[partition, sensor]: -1 in the padding. Only MLAD tells clusters apart."""
    clusters = np.where(np.isnan(values).all(1), -1, 0)
    if settings.model == "mlad":
        threads = torch.get_num_threads()
        for row, present in enumerate(clusters >= 0):
            clusters[row, present] = cluster_sensors(values[row][:, present], settings.seed)
        torch.set_num_threads(threads)  # UMAP sets OpenMP to every core, which on a busy machine is ten times slower
    return clusters
