"""Hypervolume by evaluations for each strategy and each ablation: means over seeds, with 95% intervals by Student's t.

python -m benchmarks.search_ablation                              on the table
python -m benchmarks.search_ablation --data DIR --steps 150 ...   on live training in the paper's space, from DIR/T91
"""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import tyro

from automl_gym.agents.search import StrategySettings
from automl_gym.baselines.search.strategies import find_strategy, usual_reward
from automl_gym.envs.sr_search import SRSearchEnv
from automl_gym.report.summary import t_interval
from automl_gym.runs import open_executor
from automl_gym.sr import Recipe
from benchmarks.timing import print_table

# The strategy, its settings, and the env's options
VARIANTS: dict[str, tuple[str, dict, dict]] = {
    "screened": ("screened", {}, {}),
    "screened-stopping": ("screened", {}, {"early_stopping": True}),
    "moremnas": ("moremnas", {}, {}),
    "no-controller": ("moremnas", {"reinforced": 0}, {}),
    "no-roulette": ("moremnas", {"roulette": 0}, {}),
    "no-natural": ("moremnas", {"natural": 0}, {}),
    "no-prior": ("moremnas", {"prior": 0}, {}),
    "original-crowding": ("moremnas", {"crowding": "original"}, {}),
    **{name: (name, {}, {}) for name in ("nsga2", "reinforce", "sb3-ppo", "tianshou-ppo", "random")},
    "reinforce-psnr": ("reinforce", {}, {"reward": "psnr"}),
}


def search(seed: int, variant: str, marks: tuple[int, ...], options: dict[str, Any]) -> list[float]:
    """The hypervolume at each mark, and the share of the training steps that was taken."""
    strategy, settings, own = VARIANTS[variant]
    env = SRSearchEnv(budget=marks[-1], seed=seed, **{"reward": usual_reward(strategy), **options, **own})
    find_strategy(strategy)(env, StrategySettings(**settings), seed)
    board, results = env.scoreboard, list(env.scoreboard.results.values())
    return [*(board.hypervolume(results[:mark]) for mark in marks), board.work / env.evaluations]


def with_interval(values: np.ndarray) -> str:
    return f"{values.mean():.4f}" + (f" ± {t_interval(list(values))[1] - values.mean():.4f}" if len(values) > 1 else "")


def main(
    variants: tuple[str, ...] = tuple(VARIANTS),
    marks: tuple[int, ...] = (25, 50, 100, 200),
    seeds: int = 20,
    workers: int = 1,
    table: str = "table",
    data: Path | None = None,
    steps: int = Recipe.steps,
    crop: int = Recipe.crop,
    max_mult_adds: float = 5.5e9,
    cache: Path | None = None,
) -> None:
    options: dict[str, Any] = {"evaluator": table}
    if data is not None:
        recipe = Recipe(steps=steps, crop=crop)
        options = {"data": data / "T91", "recipe": recipe, "max_mult_adds": max_mult_adds, "cache": cache}

    def row(variant: str) -> list[str]:
        outcomes = list(
            executor.map(functools.partial(search, variant=variant, marks=marks, options=options), range(seeds))
        )
        if errors := [outcome.error for outcome in outcomes if outcome.error]:
            raise RuntimeError(f"{variant}: {errors[0]}")
        *volumes, work = np.array([outcome.value for outcome in outcomes]).T
        return [variant, *map(with_interval, volumes), f"{work.mean():.0%}"]

    with open_executor(workers) as executor:
        print_table(["Strategy", *map(str, marks), "Training steps"], map(row, variants))


if __name__ == "__main__":
    tyro.cli(main)
