"""Search plus fit on T91 in CPU time, for a model of at most MoreMNAS-C's 5.5G mult-adds.

python -m benchmarks.sr_hour --data DIR --out FOLDER      DIR holds T91/, Set5/ and Set14/
"""

import os
from pathlib import Path

import tyro

from automl_gym.cli import fit, search
from automl_gym.cli.fit_settings import FitSettings
from automl_gym.cli.search_settings import SearchSettings
from automl_gym.sr import Upscaler, read_pairs
from benchmarks.timing import print_table


def cpu_seconds() -> float:
    """Of this process, and of the workers that have ended."""
    return sum(os.times()[:4])


def main(data: Path, out: Path, budget: int = 108, search_steps: int = 400, steps: int = 14_000) -> None:
    shared = {"data": str(data / "T91"), "device": "cpu"}
    found = search.run(
        SearchSettings(**shared, out=out / "search", max_mult_adds=5.5e9, budget=budget, steps=search_steps, workers=1)
    )
    searched, best = cpu_seconds(), fit.find_architecture(str(out / "search"))
    print(f"The search spent {1 - found['train_seconds'] / found['seconds']:.1%} of its time outside training")
    fit.run(FitSettings(**shared, out=out / "fit", architecture=str(best), steps=steps, test=str(data / "Set5")))
    minutes = [f"{seconds / 60:.1f}" for seconds in (searched, cpu_seconds() - searched)]
    scores = [Upscaler.load(out / "fit").quality(read_pairs(data / name)) for name in ("Set5", "Set14")]
    print_table(
        ["Architecture", "Mult-adds", "Parameters", "Steps", "Search (CPU min)", "Fit (CPU min)", "Set5", "Set14"],
        [[best, *best.cost(), steps, *minutes, *("{psnr:.2f} / {ssim:.4f}".format(**score) for score in scores)]],
    )


if __name__ == "__main__":
    tyro.cli(main)
