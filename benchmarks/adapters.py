"""Times a step of each adapter against the batched core's, whole steps of the presets, and the fixed policies.

python -m benchmarks.adapters [adapters] [presets] [fixed] [--device cuda]
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torchvision.transforms import v2

from automl_gym import PatchAugEnv
from automl_gym.baselines.patch.sb3 import PatchVecEnv
from automl_gym.baselines.patch.table import AGENTS, find_agent
from automl_gym.baselines.patch.tianshou import PatchVectorEnv
from automl_gym.baselines.patch.torchrl import PatchTorchEnv
from benchmarks.timing import print_table, race

GRIDS = (2, 4)
LIMIT = 1.10
TORCHVISION = {
    "trivial": v2.TrivialAugmentWide(),
    "randaugment": v2.RandAugment(),
    "autoaugment": v2.AutoAugment(v2.AutoAugmentPolicy.CIFAR10),
}


def make_env(device: str, grid: int = 2) -> PatchAugEnv:
    """The default network and batch on images of CIFAR's size, with a budget that no timing uses up."""
    images = np.random.default_rng(0).integers(256, size=(1024, 32, 32, 3), dtype=np.uint8)
    return PatchAugEnv((images, np.arange(1024) % 10), grid=grid, epochs=100_000, device=device)


def steppers(env: PatchAugEnv, normalise: bool) -> dict[str, Callable[[], object]]:
    """One step and the next observation through each interface, with the reset that its library makes."""
    core = env.batched
    actions = np.random.default_rng(0).integers(len(env.ops), size=(core.batch_size, core.patches))
    on_device = torch.tensor(actions, device=core.device)
    sb3, tianshou, torchrl = (kind(env, normalise=normalise) for kind in (PatchVecEnv, PatchVectorEnv, PatchTorchEnv))
    slots, chosen = np.arange(actions.size), torchrl.reset().set(torchrl.action_key, on_device)
    return {
        "core": lambda: (core.step(on_device), core.observe()),
        "Stable-Baselines3": lambda: sb3.step(actions.ravel()),
        "tianshou": lambda: (tianshou.step(actions.ravel(), slots), tianshou.reset(slots)),
        "TorchRL": lambda: torchrl.step_and_maybe_reset(chosen.exclude("next")),
    }


def adapters(device: str) -> Iterator[list[str]]:
    yield ["Grid", "`normalise`", "Core's step", "Stable-Baselines3", "tianshou", "TorchRL", f"Within {LIMIT:.2f}×"]
    for grid in GRIDS:
        for normalise in (False, True):
            core, *others = race(steppers(make_env(device, grid), normalise), seconds=1.2, rounds=25).values()
            ratios, within = [f"{other / core:.2f}×" for other in others], max(others) <= LIMIT * core
            yield [f"{grid}×{grid}", "yes" if normalise else "no", f"{core * 1e3:.1f} ms", *ratios, str(within)]


def learning(name: str, env: PatchAugEnv) -> Callable[[], object]:
    agent = find_agent(name)(env, seed=0)
    return lambda: agent.learn(1)


def presets(device: str) -> Iterator[list[str]]:
    yield ["Agent", *(f"{grid}×{grid}" for grid in GRIDS)]
    names, columns = ["mappo", *(name for name in AGENTS if "-" in name)], []
    for grid in GRIDS:
        contenders = {name: learning(name, make_env(device, grid)) for name in names}
        times = race({"core": steppers(make_env(device, grid), False)["core"], **contenders}, seconds=0.5, rounds=9)
        columns.append([f"{times[name] / times['core']:.2f}×" for name in names])
    yield from ([f"`{name}`", *cells] for name, *cells in zip(names, *columns, strict=True))


def fixed(device: str) -> Iterator[list[str]]:
    yield ["Agent", "Augmenting a batch", "Share of a plain training step", "torchvision, image by image"]
    env, idle = make_env(device), make_env(device)
    batch, draws = idle.batched.batch, np.random.default_rng(0)
    idle.batched.train_on = lambda *augmented: None  # type: ignore[method-assign]
    for name in ("random", "cutout", "mixup", "cutmix", *TORCHVISION):
        agent = find_agent(name)(idle)
        contenders: dict[str, Any] = {"ours": lambda a=agent: a.step(batch, draws), "plain": learning("none", env)}
        if name in TORCHVISION:
            contenders["theirs"] = lambda peer=TORCHVISION[name]: torch.stack([peer(image) for image in batch.images])
        ours, plain, *theirs = race(contenders, seconds=0.2).values()
        slower = f"{theirs[0] / ours:.0f}× as long" if theirs else ""
        yield [f"`{name}`", f"{ours * 1e3:.2f} ms", f"{ours / plain:.1%}", slower]


TABLES = {"adapters": adapters, "presets": presets, "fixed": fixed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for name in arguments.tables:
        rows = TABLES[name](arguments.device)
        print_table(next(rows), rows)


if __name__ == "__main__":
    main()
