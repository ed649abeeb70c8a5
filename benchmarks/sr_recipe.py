"""Is the fast recipe robust, does its score rank truly, and how much sooner does it get there than the paper's?

python -m benchmarks.sr_recipe --data DIR [--parts robustness ranking paper]      DIR holds T91/ and Set5/
"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import tyro
from scipy.stats import kendalltau

from automl_gym.runs import resolve_device
from automl_gym.sr import (
    RECIPES,
    Architecture,
    Evaluation,
    Photos,
    Recipe,
    Space,
    TrainingEvaluator,
    choose_recipe,
    read_pairs,
    read_photos,
)
from benchmarks.timing import print_table

MOREMNAS_C = Architecture.parse("MoreMNAS-C")
DEEP_STACKS = [Architecture.parse(f"{cell} " * 7) for cell in ("conv-f16-k3-b4", "group4-f16-k1-b4", "conv-f32-k1-b4")]
Part = Literal["robustness", "ranking", "paper"]


def random_architectures(count: int, max_mult_adds: float = 50e9, seed: int = 0) -> list[Architecture]:
    space = Space(max_mult_adds=max_mult_adds)
    return [space.decode(genome) for genome in space.sample_new(count, (), np.random.default_rng(seed))]


def along_a_front(count: int, max_mult_adds: float) -> list[Architecture]:
    """One random draw under each of `count` limits, since draws under a single limit all cost about the same."""
    limits = np.geomspace(max_mult_adds / 10, max_mult_adds, count)
    return [random_architectures(1, limit, seed)[0] for seed, limit in enumerate(limits)]


def train(
    architectures: Sequence[Architecture], photos: Photos, device: str, seed: int = 0, **recipe
) -> list[Evaluation]:
    evaluator = TrainingEvaluator(data=photos, recipe=choose_recipe(**recipe), seed=seed, device=device)
    return evaluator.evaluate(architectures)


def robustness(photos: Photos, set5: list, device: str, crop: int) -> None:
    groups = {"MoreMNAS-C": [MOREMNAS_C], "30 random under 50G": random_architectures(30), "28 layers": DEEP_STACKS}

    def row(name: str) -> list:
        scores = [trained.upscaler.quality(set5)["psnr"] for trained in train(groups[name], photos, device, crop=crop)]
        return [name, *(f"{score:.2f}" for score in np.percentile(scores, [0, 50, 100]))]

    print_table(["600 steps", "Worst on Set5", "Median", "Best"], map(row, groups))


def ranking(photos: Photos, device: str, steps: int, crop: int, max_mult_adds: float) -> None:
    architectures = along_a_front(20, max_mult_adds)

    def scores(**options: int) -> list[float]:
        return [trained.psnr for trained in train(architectures, photos, device, crop=crop, **options)]

    short, reseeded, long = scores(steps=steps), scores(steps=steps, seed=1), scores(steps=10 * steps, seed=2)
    rows = zip(short, reseeded, long, architectures, strict=True)
    print_table(
        ["Short", "Reseeded", "Long", "Architecture"], ([*(f"{x:.3f}" for x in row[:3]), row[3]] for row in rows)
    )
    others = {"short": short, "short, reseeded": reseeded, "mult-adds alone": [a.mult_adds for a in architectures]}
    print_table(["Against long", "Kendall's tau"], ([k, f"{kendalltau(v, long)[0]:.2f}"] for k, v in others.items()))


def paper(photos: Photos, set5: list, device: str, architecture: Architecture) -> None:
    clock = time.process_time if resolve_device(device).type == "cpu" else time.perf_counter

    def row(recipe: str, steps: int) -> list:
        started = clock()
        [trained] = train([architecture], photos, device, recipe=recipe, steps=steps)
        seconds = clock() - started
        return [recipe, steps, f"{seconds:.2f}", f"{trained.psnr:.2f}", f"{trained.upscaler.quality(set5)['psnr']:.2f}"]

    for recipe in ("fast", "paper"):
        row(recipe, 2)  # warms up
    runs = [*(("fast", steps) for steps in (25, 50, 100, 200, 400, 600)), ("paper", RECIPES["paper"].steps)]
    print_table(["Recipe", "Steps", "Seconds", "Held out", "Set5"], (row(*run) for run in runs))


def main(
    data: Path,
    parts: tuple[Part, ...] = ("robustness", "ranking", "paper"),
    device: str = "auto",
    ranking_steps: int = Recipe.steps,
    crop: int = Recipe.crop,
    ranking_mult_adds: float = 30e9,
    paper_architecture: str = "MoreMNAS-C",
) -> None:
    photos, set5 = read_photos(data / "T91"), read_pairs(data / "Set5")
    if "robustness" in parts:
        robustness(photos, set5, device, crop)
    if "ranking" in parts:
        ranking(photos, device, ranking_steps, crop, ranking_mult_adds)
    if "paper" in parts:
        paper(photos, set5, device, Architecture.parse(paper_architecture))


if __name__ == "__main__":
    tyro.cli(main)
