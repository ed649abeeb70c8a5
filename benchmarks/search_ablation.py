"""Hypervolume by evaluations for each strategy and each ablation, over seeds, with 95% confidence intervals.

python -m benchmarks.search_ablation --out FOLDER                   on the table
python -m benchmarks.search_ablation --out FOLDER --data DIR ...    on live training, from DIR/T91

Each search's curve is written to FOLDER as it grows, and a finished one is not run again.
"""

import functools
from pathlib import Path

import numpy as np
import tyro
from scipy import stats

from automl_gym.agents.search import StrategySettings
from automl_gym.baselines.search import find_strategy
from automl_gym.envs.sr_search import SRSearchEnv
from automl_gym.runs import load_json, open_executor, save_json
from automl_gym.sr import Recipe
from benchmarks.timing import print_table

MARKS = (25, 50, 100, 200, 300)
VARIANTS: dict[str, tuple[str, dict]] = {
    "screened": ("screened", {}),
    "moremnas": ("moremnas", {}),
    "no-controller": ("moremnas", {"reinforced": 0}),
    "no-roulette": ("moremnas", {"roulette": 0}),
    "no-natural": ("moremnas", {"natural": 0}),
    "no-prior": ("moremnas", {"prior": 0}),
    "original-crowding": ("moremnas", {"crowding": "original"}),
    **{name: (name, {}) for name in ("nsga2", "reinforce", "sb3-ppo", "tianshou-ppo", "random")},
}
LIVE_BUDGETS = {"nsga2": 2, "random": 3}  # times what the others get


def read_curve(out: Path, variant: str, seed: int) -> dict[str, float]:
    path = out / f"{variant}-{seed}.json"
    return load_json(path, kind="curve") if path.exists() else {}


def search(job: tuple[str, int], out: Path, options: dict, live_budget: int) -> None:
    variant, seed = job
    budget = LIVE_BUDGETS.get(variant, 1) * live_budget if "data" in options else MARKS[-1]
    if str(budget) in read_curve(out, variant, seed):
        return
    env, curve = SRSearchEnv(budget=budget, seed=seed, **options), {}

    def record(_: object = None) -> None:
        for mark in sorted({*MARKS, *range(live_budget, budget + 1, live_budget)}):
            if mark <= env.evaluations and mark not in curve:
                curve[mark] = env.scoreboard.hypervolume(list(env.scoreboard.results.values())[:mark])
                save_json(out / f"{variant}-{seed}.json", curve, kind="curve")

    env.scoreboard.on_arrival = record
    strategy, changes = VARIANTS[variant]
    find_strategy(strategy)(env, StrategySettings(**changes), seed)
    record()


def interval(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.4f}" for value in values) or "–"
    return f"{np.mean(values):.4f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.4f}"


def main(
    out: Path,
    variants: tuple[str, ...] = tuple(VARIANTS),
    seeds: int = 30,
    first_seed: int = 0,
    workers: int = 1,
    data: Path | None = None,
    live_budget: int = 100,
    steps: int = 150,
    crop: int = Recipe.crop,
    max_mult_adds: float = 10e9,
) -> None:
    options: dict = {"evaluator": "table"}
    if data is not None:
        options = {"data": data / "T91", "recipe": Recipe(steps=steps, crop=crop), "max_mult_adds": max_mult_adds}
    numbers = range(first_seed, first_seed + seeds)
    jobs = [(variant, seed) for seed in numbers for variant in variants]
    with open_executor(workers) as executor:
        for outcome in executor.map(functools.partial(search, out=out, options=options, live_budget=live_budget), jobs):
            if outcome.error is not None:
                raise RuntimeError(f"{jobs[outcome.index]}: {outcome.error}")

    marks = MARKS if data is None else [live_budget * times for times in (1, 2, 3)]

    def row(variant: str) -> list[str]:
        curves = [read_curve(out, variant, seed) for seed in numbers]
        return [variant, *(interval([curve[str(m)] for curve in curves if str(m) in curve]) for m in marks)]

    print_table(["Strategy", *map(str, marks)], map(row, variants))


if __name__ == "__main__":
    tyro.cli(main)
