"""How well the partitioner recovers the units of simulated plants, by the adjusted Rand index, and how fast.

python benchmarks/partitioning.py [--sizes 200x3000,1000x3000] [--seeds 201,202,203] [--method spectral] [--locations]
"""

import argparse
import time

from sklearn.metrics import adjusted_rand_score

from plantwatch.generator.simulation import SimulationSettings, simulate
from plantwatch.partitioner.split import PartitionSettings, partition_sensors


def recover(plant: SimulationSettings, settings: PartitionSettings, locations: bool) -> tuple[float, float]:
    """The index, and the CPU time in seconds."""
    simulation = simulate(plant)
    names, values = simulation.plant.names, simulation.table().values
    began = time.process_time()
    partitions = partition_sensors(names, values, simulation.plant.locations if locations else {}, settings)
    seconds = time.process_time() - began
    found = {name: partition.name for partition in partitions for name in partition.sensors}
    return adjusted_rand_score([sensor.unit for sensor in simulation.plant.sensors], [*map(found.get, names)]), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", default="200x3000,1000x500,1000x1000,1000x3000", help="sensors x ticks")
    parser.add_argument("--seeds", default="201,202,203")
    parser.add_argument("--method", default="spectral", choices=("spectral", "umap-dbscan"))
    parser.add_argument("--locations", action="store_true")
    options = parser.parse_args()
    settings = PartitionSettings(method=options.method)
    print("| Sensors | Ticks | Plants | Lowest index | Highest index | Least time, s |")
    print("|---" * 6 + "|")
    for sensors, ticks in (map(int, size.split("x")) for size in options.sizes.split(",")):
        plants = [SimulationSettings(sensors=sensors, ticks=ticks, seed=int(seed)) for seed in options.seeds.split(",")]
        indices, seconds = zip(*(recover(plant, settings, options.locations) for plant in plants), strict=True)
        print(f"| {sensors} | {ticks} | {len(plants)} | {min(indices):.2f} | {max(indices):.2f} | {min(seconds):.1f} |")


if __name__ == "__main__":
    main()
