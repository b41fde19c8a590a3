"""The cost of scoring and of training, with all partitions in one call and with one after another.

    python benchmarks/detector.py [--models egad,mlad,linear] [--sizes 1000x64,10000x1] [--device cuda]

A size is sensors x ticks a call. The CPU is timed by the CPU time of one thread; a GPU by the clock, copies included.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
import torch
from detection_simulated import history

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detector
from plantwatch.detector.settings import TrainSettings
from plantwatch.generator.plant import UNIT_SIZE
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.grid import Ticks
from plantwatch.partitioner.partitions import Partition
from plantwatch.training.plan import Plan, plan_training
from plantwatch.training.train import train_bundle

CALLS = 7
STEPS = 50


def seconds(work: Callable[[], object], device: str) -> float:
    """The work ends by copying its results to the host, so a GPU is done when it returns."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    began = clock()
    work()
    return clock() - began


def plan(partitions: int, settings: TrainSettings) -> Plan:
    simulation = simulate(SimulationSettings(sensors=partitions * UNIT_SIZE, ticks=3000))
    units = [Partition(f"unit-{number}", unit) for number, unit in enumerate(simulation.plant.units)]
    return plan_training(history(simulation), settings, units)


def repeated(bundle: Bundle, times: int) -> Bundle:
    manifest = msgspec.structs.replace(bundle.manifest, partitions=bundle.manifest.partitions * times)
    return Bundle(manifest, {name: array.repeat(times, 0) for name, array in bundle.arrays.items()})


def time_call(bundle: Bundle, unit: Plan, shards: Sequence[slice], length: int, device: str) -> float:
    """The median time for `length` ticks of every shard, after the warm-up."""
    times, columns = unit.table.times, [unit.table.columns[name] for name in unit.partitions[0].sensors]
    values = np.asarray(unit.table.values[:, columns])
    detectors = [(Detector(bundle, shard, device), len(bundle.manifest.partitions[shard])) for shard in shards]

    def call(first: int, length: int) -> None:
        for detector, count in detectors:
            rows = np.broadcast_to(values[first : first + length], (count, length, UNIT_SIZE))
            detector.step(Ticks(np.arange(count), np.full(count, times[first]), rows))

    call(0, bundle.warm_up)
    starts = range(bundle.warm_up, bundle.warm_up + CALLS * length, length)
    return float(np.median([seconds(partial(call, first, length), device) for first in starts]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", default="egad,mlad,linear")
    parser.add_argument("--sizes", default="1000x64,10000x1")
    parser.add_argument("--train", type=int, default=4, help="partitions to time training on; 0 for none")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    device, trainings = options.device, []

    print("| Model | Sensors | Ticks a call | A call, ms | A reading, µs | A call for each partition, µs a reading |")
    print("|---" * 6 + "|")
    for model in options.models.split(","):
        settings = TrainSettings(model=model, steps=STEPS, device=device)
        unit = plan(1, settings)
        bundle = train_bundle(unit)
        for sensors, length in (map(int, size.split("x")) for size in options.sizes.split(",")):
            count = max(sensors // UNIT_SIZE, 1)
            plant, micro = repeated(bundle, count), 1e6 / (count * UNIT_SIZE * length)
            whole = time_call(plant, unit, [slice(None)], length, device)
            looped = time_call(plant, unit, [slice(row, row + 1) for row in range(count)], length, device)
            print(
                f"| {model} | {sensors} | {length} | {1e3 * whole:.1f} | {micro * whole:.2f} | {micro * looped:.2f} |"
            )
        if options.train:
            stacked = plan(options.train, settings)
            singles = [replace(stacked, partitions=(partition,)) for partition in stacked.partitions]
            together, *apart = (seconds(partial(train_bundle, each), device) for each in (stacked, *singles))
            trainings.append(f"{model}: {together:.1f} s stacked, {sum(apart):.1f} s one after another")
    if trainings:
        print(f"\nTraining {options.train} partitions for {STEPS} steps", *trainings, sep="\n")


if __name__ == "__main__":
    main()
