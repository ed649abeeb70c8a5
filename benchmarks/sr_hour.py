"""Search plus fit on T91 within a budget of CPU time, for a model of at most MoreMNAS-C's 5.5G mult-adds.

python -m benchmarks.sr_hour --data DIR --out FOLDER      DIR holds T91/, Set5/ and Set14/
"""

import os
import time
from pathlib import Path

import tyro

from automl_gym.cli import fit, search
from automl_gym.cli.fit_settings import FitSettings
from automl_gym.cli.search_settings import SearchSettings
from automl_gym.sr import Architecture, Recipe, Trainer, Upscaler, read_pairs, read_photos
from automl_gym.sr.crops import Crops
from benchmarks.timing import print_table


def cpu_seconds() -> float:
    """Of this process, and of the workers that have ended."""
    return sum(os.times()[:4])


def step_seconds(architecture: Architecture) -> float:
    trainer = Trainer(architecture, Crops(read_photos(), Recipe.crop), Recipe())
    trainer.step()
    started = time.process_time()
    for _ in range(200):
        trainer.step()
    return (time.process_time() - started) / 200


def main(data: Path, out: Path, cpu_minutes: float = 38, budget: int = 108, search_steps: int = 400) -> None:
    shared = {"data": str(data / "T91"), "device": "cpu"}
    found = search.run(
        SearchSettings(**shared, out=out / "search", max_mult_adds=5.5e9, budget=budget, steps=search_steps, workers=1)
    )
    searched, best = cpu_seconds(), fit.find_architecture(str(out / "search"))
    print(f"The search spent {1 - found['train_seconds'] / found['seconds']:.1%} of its time outside training")
    steps = int(round((cpu_minutes * 60 - searched) / step_seconds(best), -2))
    fit.run(FitSettings(**shared, out=out / "fit", architecture=str(best), steps=steps, test=str(data / "Set5")))
    minutes = [f"{seconds / 60:.1f}" for seconds in (searched, cpu_seconds() - searched)]
    scores = [Upscaler.load(out / "fit").quality(read_pairs(data / name)) for name in ("Set5", "Set14")]
    print_table(
        ["Architecture", "Mult-adds", "Parameters", "Steps", "Search (CPU min)", "Fit (CPU min)", "Set5", "Set14"],
        [[best, *best.cost(), steps, *minutes, *("{psnr:.2f} / {ssim:.4f}".format(**score) for score in scores)]],
    )


if __name__ == "__main__":
    tyro.cli(main)
