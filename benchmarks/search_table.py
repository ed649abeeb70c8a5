"""How much of a table is signal: its spread, over all and among networks of like cost, beside its noise over seeds.

python -m benchmarks.search_table --data DIR      DIR holds T91/
"""

from pathlib import Path

import numpy as np
import tyro
from scipy.stats import kendalltau

from automl_gym.sr import Recipe, ScoreTable, Space, TrainingEvaluator, read_photos
from benchmarks.timing import print_table

COST_GROUPS = 20


def spread_at_like_cost(psnr: np.ndarray, costs: np.ndarray) -> float:
    """The deviation within groups of networks that are neighbours in cost."""
    return float(np.sqrt(np.mean([group.var(ddof=1) for group in np.array_split(psnr[costs.argsort()], COST_GROUPS)])))


def main(data: Path, table: str = "table", sample: int = 16, seeds: int = 2, device: str = "auto") -> None:
    stored, photos = ScoreTable.load(table), read_photos(data / "T91")
    space, recipe = Space(**stored.fixes, max_latency=1e3), Recipe(**stored.made_with["recipe"])
    architectures = [space.decode(genome) for genome in space.sample_new(sample, (), np.random.default_rng(0))]
    scores = [[stored(architecture) for architecture in architectures]]
    for seed in range(1, seeds + 1):
        evaluator = TrainingEvaluator(data=photos, recipe=recipe, seed=stored.made_with["seed"] + seed, device=device)
        scores.append([evaluation.psnr for evaluation in evaluator.evaluate(architectures)])
    noise, psnr = np.sqrt(np.var(scores, axis=0, ddof=1).mean()), np.array(stored.psnr)
    costs = np.array([(space.latency(genome), space.cost(genome).mult_adds) for genome in space.genomes()])
    deviations = {
        "One architecture, over seeds": noise,
        "The whole table": psnr.std(),
        "Networks of like latency": spread_at_like_cost(psnr, costs[:, 0]),
        "Networks of like mult-adds": spread_at_like_cost(psnr, costs[:, 1]),
    }
    print(f"From {psnr.min():.2f} to {psnr.max():.2f} dB, where bicubic has {stored.baseline:.2f}\n")
    print_table(
        ["Deviation", "dB", "Times the noise"], ([k, f"{v:.3f}", f"{v / noise:.1f}"] for k, v in deviations.items())
    )
    taus = ([fidelity, f"{kendalltau(early, psnr)[0]:.2f}"] for fidelity, early in stored.early_psnr.items())
    print_table(["Fidelity", "Kendall's tau with the full score"], taus)


if __name__ == "__main__":
    tyro.cli(main)
