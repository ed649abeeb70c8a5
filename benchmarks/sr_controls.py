"""Whether the search earned its keep: what it found, beside networks that nobody searched for, under one recipe.

python -m benchmarks.sr_controls --pictures FOLDER --data DIR

FOLDER is what `sr_ship` wrote, and DIR holds sr/Set14/.
"""

from pathlib import Path

import numpy as np
import tyro

from automl_gym.experiments.fitting import MAX_PIXELS
from automl_gym.runs import resolve_device
from automl_gym.sr import Architecture, LatencyModel, Trainer, Upscaler, choose_recipe, psnr, read_pairs, read_photos
from automl_gym.sr.crops import Crops
from automl_gym.sr.training import train_together
from benchmarks.sr_ship import AVX2
from benchmarks.timing import print_table

# The stacks are those of their width whose times are nearest to the limit under which `best` was searched for.
CONTROLS = {
    "Searched in the paper's space": "conv-f48-k1-b1 inv-f16-k1-b2-skip group2-f48-k1-b1 group4-f16-k3-b1 "
    "group4-f16-k1-b1 group2-f64-k3-b1 inv-f16-k1-b4",
    "MoreMNAS-C's cells": "MoreMNAS-C",
    "10 layers of 16 channels": "plain-f16-k3-b3-relu " * 3 + "plain-f16-k3-b1-relu",
    "3 layers of 32 channels": "plain-f32-k3-b3-relu",
    "2 layers of 48 channels": "plain-f48-k3-b2-relu",
}


def main(pictures: Path, data: Path, steps: int = 3000, seeds: int = 1, device: str = "auto") -> None:
    recipe, latency = choose_recipe("detail", steps=steps), LatencyModel.load(AVX2)
    crops = Crops(
        read_photos(pictures / "train", hold_out=False, max_pixels=MAX_PIXELS), recipe.crop, resolve_device(device)
    )
    tests = [read_pairs(folder) for folder in (pictures / "validation", data / "sr/Set14")]
    networks = {f"Searched: {name}": Upscaler.load(name).architecture for name in ("best", "fast")}
    networks |= {name: Architecture.parse(cells) for name, cells in CONTROLS.items()}

    def row(name: str, architecture: Architecture) -> list[str]:
        train_together(trainers := [Trainer(architecture, crops, recipe, seed=seed) for seed in range(seeds)])
        upscalers = [trainer.upscaler() for trainer in trainers]
        scores = (
            np.mean([psnr(each.upscale(low), high) for each in upscalers for low, high in test]) for test in tests
        )
        costs = [f"{architecture.mult_adds / 1e9:.1f}G", f"{latency(architecture) * 1e3:.0f}"]
        return [name, *costs, *(f"{score:.2f}" for score in scores)]

    header = [f"{steps} steps", "Mult-adds", "ms", "Validation", "Set14"]
    print_table(header, (row(*network) for network in networks.items()))


if __name__ == "__main__":
    tyro.cli(main)
