"""The speed of the search side: a training step, an episode on the table, and a search on 1 and 2 workers.

python -m benchmarks.search_speed [--parts step episode workers]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import tyro

from automl_gym import SRSearchEnv
from automl_gym.runs import read_run, resolve_device
from automl_gym.sr import Architecture, Recipe, Trainer, read_photos
from automl_gym.sr.crops import Crops
from benchmarks.timing import print_table, race

NETWORKS = {
    "MoreMNAS-C": "MoreMNAS-C",
    "MoreMNAS-D": "MoreMNAS-D",
    "narrow: conv-f16-k3-b2 ×3": "conv-f16-k3-b2 " * 3,
    "wide: conv-f64-k3-b2 ×3": "conv-f64-k3-b2 " * 3,
    "grouped: group4-f48-k3-b2 ×3": "group4-f48-k3-b2 " * 3,
    "grouped 1×1: group2-f64-k1-b4 ×3": "group2-f64-k1-b4 " * 3,
}
AUTOML_GYM = (sys.executable, "-m", "automl_gym")
Part = Literal["step", "episode", "workers"]


def plain_step(architecture: Architecture, recipe: Recipe, device: torch.device) -> Callable[[], None]:
    """The usual loop: float32 and torch's Adam, on a batch that is ready in memory."""
    network = architecture.build(residual=True).to(device)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    low, high = (torch.rand(recipe.batch_size, 1, side, side, device=device) for side in (recipe.crop, 2 * recipe.crop))

    def step() -> None:
        optimiser.zero_grad()
        torch.nn.functional.l1_loss(network(low), high).backward()
        optimiser.step()

    return step


def step(device: torch.device) -> None:
    recipe = Recipe(steps=10**6)
    crops = Crops(read_photos(), recipe.crop, device)

    def row(name: str) -> list[str]:
        architecture = Architecture.parse(NETWORKS[name])
        contenders = {
            "ours": Trainer(architecture, crops, recipe).step,
            "plain": plain_step(architecture, recipe, device),
        }
        ours, plain = race(contenders, seconds=0.4, rounds=3).values()
        return [name, f"{ours * 1e3:.2f}", f"{plain * 1e3:.2f}", f"{plain / ours:.2f}×"]

    print_table(["Training step", "Ours (ms)", "Plain PyTorch", "Speed-up"], map(row, NETWORKS))


def episode() -> None:
    def row(name: str, **options: float) -> list[str]:
        times = []
        for _ in range(5):
            env = SRSearchEnv(evaluator="table", budget=500, **options)
            genomes = list(env.space.genomes())[:500]
            for _ in ("new", "seen"):
                started = time.perf_counter()
                for genome in genomes:
                    env.reset()
                    for action in genome:
                        env.step(action)
                times.append((time.perf_counter() - started) / len(genomes))
        return [name, *(f"{np.median(times[start::2]) * 1e6:.0f}" for start in (0, 1))]

    rows = [row("no limit"), row("at most 35 ms", max_latency=0.035)]
    print_table(["Episode on the table", "New architecture (µs)", "Seen before"], rows)


def workers(folder: Path, counts: tuple[int, ...], options: str) -> None:
    def row(count: int) -> list[object]:
        command = [*AUTOML_GYM, "search", *options.split(), "--workers", str(count), "--out", str(folder / str(count))]
        subprocess.run(command, check=True, capture_output=True)
        result = read_run(folder / str(count)).result or {}
        idle = 1 - result["train_seconds"] / count / result["seconds"]
        return [count, f"{result['seconds']:.1f}", f"{idle:.1%}", f"{result['hypervolume']:.6f}"]

    print_table(["Workers", "Seconds", "Outside training", "Hypervolume"], map(row, counts))


def main(
    parts: tuple[Part, ...] = ("step", "episode", "workers"),
    device: str = "cpu",
    worker_counts: tuple[int, ...] = (1, 2),
    search_options: str = "--budget 24 --steps 150 --early-stopping off --max-mult-adds 5.5G --device cpu",
) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        run = {
            "step": lambda: step(resolve_device(device)),
            "episode": episode,
            "workers": lambda: workers(Path(folder), worker_counts, search_options),
        }
        for part in parts:
            run[part]()


if __name__ == "__main__":
    tyro.cli(main)
