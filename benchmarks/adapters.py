"""Times a step of each adapter against the batched core's, whole steps of the presets, and the fixed policies.

python -m benchmarks.adapters [tasks] [adapters] [presets] [fixed] [--device cuda]
"""

import argparse
import importlib.util
import itertools
import statistics
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torchvision.transforms import v2

from automl_gym import PatchAugEnv, tasks
from automl_gym.baselines.patch.sb3 import PatchVecEnv
from automl_gym.baselines.patch.table import AGENTS, find_agent
from automl_gym.baselines.patch.teams import PatchTeamEnv
from automl_gym.baselines.patch.tianshou import PatchVectorEnv
from automl_gym.baselines.patch.torchrl import PatchTorchEnv
from benchmarks.timing import print_table, race

GRIDS = (2, 4)
TORCHVISION = {
    "trivial": v2.TrivialAugmentWide(),
    "randaugment": v2.RandAugment(),
    "autoaugment": v2.AutoAugment(v2.AutoAugmentPolicy.CIFAR10),
}


def make_env(device: str, grid: int = 2) -> PatchAugEnv:
    """The default network and batch on images of CIFAR's size, with a budget that no timing uses up."""
    images = np.random.default_rng(0).integers(256, size=(1024, 32, 32, 3), dtype=np.uint8)
    return PatchAugEnv((images, np.arange(1024) % 10), grid=grid, epochs=100_000, flip=True, device=device)


def steppers(env: PatchAugEnv, normalise: bool = False) -> dict[str, Callable[[], object]]:
    """One batch under fixed actions through each interface, with its library's observations and resets."""
    core = env.batched
    actions = core.actions.sample((core.batch_size, core.team_size), np.random.default_rng(0))
    on_device, flat = actions.to(core.device), actions.flatten(0, 1).numpy()
    kinds = (PatchTeamEnv, PatchVecEnv, PatchVectorEnv, PatchTorchEnv)
    team, sb3, tianshou, torchrl = (kind(env, normalise=normalise) for kind in kinds)
    by_agent = dict(zip(env.possible_agents, flat.tolist(), strict=True))
    by_place = dict(zip(team.possible_agents, actions.numpy().swapaxes(0, 1), strict=True))
    slots, chosen = np.arange(len(flat)), torchrl.reset()
    for group, columns in zip(torchrl.group_map, on_device.split(core.patches, 1), strict=True):
        chosen[group, "action"] = columns

    def batch(step: Callable[[], object], reset: Callable[[], object] = tuple) -> Callable[[], object]:
        return lambda: (reset(), [step() for _ in range(core.game.rounds)])

    return {
        "core": batch(lambda: (core.step(on_device), core.observe())),
        "PettingZoo": batch(lambda: env.step(by_agent), env.reset),
        "team": batch(lambda: team.step(by_place), team.reset),
        "Stable-Baselines3": batch(lambda: sb3.step(flat)),
        "tianshou": batch(lambda: tianshou.step(flat, slots), lambda: tianshou.reset(slots)),
        "TorchRL": batch(lambda: torchrl.step_and_maybe_reset(chosen.exclude("next"))),
    }


def peers(games: int) -> dict[str, tuple[Callable[[], object], int]]:
    """A step of `simple_spread` in each simulator that is installed, and the agents that it moves."""
    found: dict[str, tuple[Callable[[], object], int]] = {}
    if importlib.util.find_spec("mpe2"):
        from mpe2 import simple_spread_v4

        mpe = simple_spread_v4.parallel_env()
        mpe.reset(seed=0)
        moves = dict.fromkeys(mpe.possible_agents, 1)
        found["MPE"] = (lambda: (mpe.step(moves), mpe.agents or mpe.reset())), len(moves)
    if importlib.util.find_spec("vmas"):
        import vmas

        world = vmas.make_env("simple_spread", num_envs=games, continuous_actions=False, seed=0)
        pushes = world.get_random_actions()
        found[f"VMAS, {games} games"] = (lambda: world.step(pushes)), games * len(pushes)
    return found


def task_speeds(device: str) -> Iterator[list[str]]:
    """Thousands of agent-steps a second, with the classifier training. A view's time over the core's is in brackets."""
    for number, name in enumerate(tasks.BUILT_IN):
        env = tasks.make(name, device=device)
        core, others = env.batched, peers(env.batched.batch_size)
        ours = steppers(env)
        times = by_turns(ours | {peer: step for peer, (step, _) in others.items()}, env)
        moved = core.batch_size * core.team_size * core.game.rounds / 1e3
        if number == 0:
            yield ["Task", *times]
        cells = [f"{moved / times[view]:.0f} ({times[view] / times['core']:.2f}×)" for view in ours]
        yield [f"`{name}`", *cells, *(f"{agents / 1e3 / times[peer]:.0f}" for peer, (_, agents) in others.items())]


def by_turns(contenders: dict[str, Callable[[], object]], env: PatchAugEnv, rounds: int = 12) -> dict[str, float]:
    """Median seconds a call. The training starts over in every round, so that each timed step trains."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        env.restart()
        for name, call in contenders.items():
            times[name] += timeit.repeat(call, number=1, repeat=6)[1:]
        assert not env.finished
    return {name: statistics.median(taken) for name, taken in times.items()}


def adapters(device: str) -> Iterator[list[str]]:
    for number, (grid, normalise) in enumerate(itertools.product(GRIDS, (False, True))):
        env = make_env(device, grid)
        times = by_turns(steppers(env, normalise), env, rounds=5)
        core = times.pop("core")
        if number == 0:
            yield ["Grid", "`normalise`", "Core's step", *times]
        ratios = [f"{other / core:.2f}×" for other in times.values()]
        yield [f"{grid}×{grid}", "yes" if normalise else "no", f"{core * 1e3:.1f} ms", *ratios]


def learning(name: str, env: PatchAugEnv) -> Callable[[], object]:
    agent = find_agent(name)(env, seed=0)
    return lambda: agent.learn(1)


def presets(device: str) -> Iterator[list[str]]:
    yield ["Agent", *(f"{grid}×{grid}" for grid in GRIDS)]
    names, columns = ["mappo", *(name for name in AGENTS if "-" in name), "ippo", "vdn", "qmix"], []
    for grid in GRIDS:
        contenders = {name: learning(name, make_env(device, grid)) for name in names}
        times = race({"core": steppers(make_env(device, grid))["core"], **contenders}, seconds=0.5, rounds=9)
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


TABLES = {"tasks": task_speeds, "adapters": adapters, "presets": presets, "fixed": fixed}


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
