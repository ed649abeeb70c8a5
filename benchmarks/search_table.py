"""The shipped table's seed noise: a sample of its architectures, trained again from other seeds.

python -m benchmarks.search_table --data DIR      DIR holds T91/
"""

from pathlib import Path

import numpy as np
import tyro
from automl_gym.sr.table import SHIPPED

from automl_gym.sr import Recipe, ScoreTable, Space, TrainingEvaluator, read_photos
from benchmarks.timing import print_table


def main(data: Path, table: Path = SHIPPED, sample: int = 16, seeds: int = 3, device: str = "auto") -> None:
    stored, photos = ScoreTable.load(table), read_photos(data / "T91")
    space, recipe = Space(cells=stored.cells, choices=stored.choices), Recipe(**stored.made_with["recipe"])
    architectures = [space.decode(genome) for genome in space.sample_new(sample, (), np.random.default_rng(0))]
    scores = [[stored(architecture) for architecture in architectures]]
    for seed in range(1, seeds + 1):
        evaluator = TrainingEvaluator(data=photos, recipe=recipe, seed=stored.made_with["seed"] + seed, device=device)
        scores.append([trained.psnr for trained in evaluator.train(architectures)])
    noise = np.sqrt(np.var(scores, axis=0, ddof=1).mean())
    figures = (min(stored.psnr), max(stored.psnr), np.std(stored.psnr), noise)
    print_table(["Worst (dB)", "Best", "Deviation over the table", "Over seeds"], [[f"{x:.3f}" for x in figures]])


if __name__ == "__main__":
    tyro.cli(main)
