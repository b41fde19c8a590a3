"""How fast histories are read, scored and trained on, and in how much memory.

    python benchmarks/histories.py [read] [score] [train]

Each measurement runs in a process of its own. Its time leaves out imports and, for `score`, loading the bundle and a
first short run. Its memory is that process's peak, libraries included.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from plantwatch.generator.files import write_history
from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.ingest.history import read_history

Work = Callable[[], object]


def reading(path: Path) -> Work:
    return lambda: sum(map(len, read_history(path).readings()))


def training(path: Path, model: str, out: Path) -> Work:
    from plantwatch.detector.settings import TrainSettings
    from plantwatch.training.plan import plan_training
    from plantwatch.training.train import train_bundle

    settings = TrainSettings(model=model, steps=1, device="cpu")  # type: ignore[arg-type]
    return lambda: train_bundle(plan_training(read_history(path), settings)).save(out)


def scoring(path: Path, bundle_path: Path) -> Work:
    from plantwatch.detector.bundle import Bundle
    from plantwatch.evaluation.backtest import spool_backtest

    bundle = Bundle.load(bundle_path)
    spool_backtest(bundle, read_history(bundle_path.with_name("past.parquet")), "cpu")
    return lambda: spool_backtest(bundle, read_history(path), "cpu").write_scores(bundle_path.with_name("scores.csv"))


def _measure(prepare: Callable[..., Work], *arguments: Any) -> tuple[float, float, float]:
    work = prepare(*arguments)
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - wall, time.process_time() - cpu, peak


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(task: str, sensors: int, ticks: int, prepare: Callable[..., Work], *arguments: Any) -> None:
    wall, cpu, peak = apart(_measure, prepare, *arguments)
    rate = sensors * ticks / wall
    print(f"| {task} | {sensors:,} | {ticks:,} | {wall:.1f} | {cpu:.1f} | {rate:,.0f} | {peak:,.0f} |", flush=True)


def generate(path: Path, sensors: int, ticks: int, long: bool) -> None:
    write_history(simulate(SimulationSettings(sensors=sensors, ticks=ticks)), path, long)


def main(folder: Path, tasks: list[str]) -> None:
    def history(name: str, sensors: int, ticks: int, long: bool = False) -> Path:
        apart(generate, folder / name, sensors, ticks, long)  # a child inherits the peak memory of its parent
        return folder / name

    print("| Task | Sensors | Ticks | Seconds | CPU seconds | Readings a second | Peak MB |\n" + "|---" * 7 + "|")
    if "read" in tasks:
        for form in ("wide parquet", "wide csv", "long parquet", "long csv"):
            path = history(form.replace(" ", "."), 1000, 4000, "long" in form)
            report(f"read {form}", 1000, 4000, reading, path)
    if "score" in tasks:
        past = history("past.parquet", 1000, 400)
        short, long = history("short.parquet", 1000, 8000), history("long.parquet", 1000, 32_000)
        for model in ("linear", "egad"):
            apart(_measure, training, past, model, folder / model)
        report("score linear", 1000, 8000, scoring, short, folder / "linear")
        report("score linear", 1000, 32_000, scoring, long, folder / "linear")
        report("score egad", 1000, 8000, scoring, short, folder / "egad")
    if "train" in tasks:
        for sensors, ticks in ((1000, 500), (10_000, 500), (1000, 32_000)):
            path = history("history.parquet", sensors, ticks, long=ticks == 500)
            report("train linear", sensors, ticks, training, path, "linear", folder / "bundle")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="plantwatch-") as scratch:
        main(Path(scratch), sys.argv[1:] or ["read", "score", "train"])
