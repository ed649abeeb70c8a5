"""Gives each of TorchRL's learners twelve tries on the built-in tasks, with a seed that the leaderboard does not use.

python -m benchmarks.tuning --out FOLDER      run it again to resume
"""

from pathlib import Path

import numpy as np
import tyro

from automl_gym.experiments import bench
from benchmarks.timing import print_table

TRIES, SEED = 12, 100
RATES = {"learning_rate": (0.001, 0.003, 0.006, 0.012)}
REPLAY = RATES | {
    "replay": (8, 32, 128),
    "updates": (2, 4),
    "exploration": (0.1, 0.2, 0.4),
    "final_epsilon": (0.02, 0.1),
}
CHOICES = {
    "ippo": RATES | {"entropy_weight": (0.001, 0.003, 0.01, 0.03), "epochs": (2, 4), "clip": (0.1, 0.2, 0.4)},
    "vdn": REPLAY,
    "qmix": REPLAY | {"mixer_width": (4, 8, 32)},
    "facmac": REPLAY | {"entropy_weight": (0.01, 0.03, 0.1)},
}


def tries(agent: str) -> list[str]:
    """Its default, and then distinct random settings."""
    random, methods = np.random.default_rng(0), {agent: None}
    while len(methods) < TRIES:
        options = " ".join(f"{name}={random.choice(values)}" for name, values in CHOICES[agent].items())
        methods[f"{agent} --agent-options {options}"] = None
    return list(methods)


def main(
    out: Path, tasks: tuple[str, ...] = (), agents: tuple[str, ...] = tuple(CHOICES), workers: int | None = None
) -> None:
    for agent in agents:
        options = {"seed": SEED, "seeds": 1, "workers": workers, "out": out / agent, "resume": True}
        result = bench(tasks=tasks, methods=tries(agent), **options)
        rows = sorted(result["aggregate"], key=lambda row: -row["mean_score"])
        print_table(["Method", "Mean score"], ([row["method"], f"{row['mean_score']:.2f}"] for row in rows))


if __name__ == "__main__":
    tyro.cli(main)
