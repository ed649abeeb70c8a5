"""The latency model's error, on networks that it was not fitted to.

python -m benchmarks.sr_latency [--model FILE]
"""

from pathlib import Path

import numpy as np
import tyro

from automl_gym.sr import Architecture, Space
from automl_gym.sr.cells import CELLS, PLAIN_CELLS
from automl_gym.sr.latency import LatencyModel, measure_latency
from benchmarks.timing import print_table


def networks(choices: tuple, count: int, cells: int, limits: tuple[float, float], seed: int) -> list[Architecture]:
    """One draw under each of `count` limits on mult-adds."""
    random = np.random.default_rng(seed)
    spaces = (Space(cells=cells, choices=choices, max_mult_adds=limit) for limit in np.geomspace(*limits, count))
    return [space.decode(space.sample(random)) for space in spaces]


def main(model: Path | None = None) -> None:
    predict = LatencyModel.load(model)

    def row(name: str, architectures: list[Architecture]) -> list[str]:
        measured = np.min([[measure_latency(architecture) for architecture in architectures] for _ in range(2)], axis=0)
        errors = np.abs([predict(architecture) for architecture in architectures] / measured - 1)
        mult_adds = np.array([architecture.mult_adds for architecture in architectures]) / measured
        by_count = np.abs(mult_adds / np.median(mult_adds) - 1)
        span = f"{measured.min() * 1e3:.0f} to {measured.max() * 1e3:.0f}"
        return [name, span, f"{errors.mean():.1%}", f"{errors.max():.1%}", f"{by_count.mean():.1%}"]

    groups = {
        "20 plain": networks(PLAIN_CELLS, 20, 4, (1e9, 1.5e10), 1),
        "8 paper": networks(CELLS, 8, 7, (3e9, 1e10), 1),
    }
    print_table(
        ["Networks", "Measured (ms)", "Mean error", "Worst", "Mean, from mult-adds"],
        map(row, groups, groups.values(), strict=True),
    )


if __name__ == "__main__":
    tyro.cli(main)
