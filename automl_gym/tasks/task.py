"""A task: an env with all its choices made, and the scores that give its accuracy a scale."""

import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.data import Splits
from automl_gym.envs.patch_aug import HeldOutReward, PatchAugEnv
from automl_gym.runs import seeded

# These leave the task what it is. Continuous actions hold the graded ones, and some algorithms have no others.
FREE_OPTIONS = ("device", "render_mode", "log_reward", "actions")
SMALLEST_LEAD = 0.05  # or a reference that is level with random would turn noise into large scores


@dataclass(frozen=True, kw_only=True)
class Task(abc.ABC):
    summary: str
    options: Mapping[str, Any]
    """PatchAugEnv's."""
    references: Mapping[str, float]
    """Test accuracies, from 0 to 1, of `random` and of the policies that it is measured against."""

    def make(self, *, seed: int = 0, data: str | Path | None = None, **options: Any) -> PatchAugEnv:
        if fixed := options.keys() - FREE_OPTIONS:
            raise TypeError(f"a task fixes {min(fixed)}. It takes seed, data, {', '.join(FREE_OPTIONS)}")
        if options.get("actions", "graded") not in ("graded", "continuous"):
            raise ValueError(f"a task's actions are graded or continuous, got {options['actions']!r}")
        return PatchAugEnv(seed=seed, **{"actions": "graded", **self.options, **self.parts(seed, data), **options})

    def score(self, accuracy: float) -> float:
        """0 is `random`'s accuracy, and 1 the best reference's, or five points over `random`'s if that is more."""
        floor = self.references["random"]
        return (accuracy - floor) / max(max(self.references.values()) - floor, SMALLEST_LEAD)

    @abc.abstractmethod
    def parts(self, seed: int, data: str | Path | None) -> dict[str, Any]:
        """The env's arguments that are made anew for each env, such as its data."""


class Puzzle(NamedTuple):
    """Pictures with a secret. `answers` [training pictures, rounds, agents] are the right graded actions."""

    data: Splits
    answers: Tensor


@dataclass(frozen=True, kw_only=True)
class BuiltInTask(Task):
    """It needs no download, and has an oracle."""

    puzzle: Callable[[], Puzzle]

    def parts(self, seed: int, data: str | Path | None) -> dict[str, Any]:
        if data is not None:
            raise ValueError("this task brings its own pictures, so it takes no data")
        with seeded(seed):
            return {"data": self.puzzle().data, "model": tiny_network(), "reward": HeldOutReward(level=0.2)}

    def oracle(self, env: PatchAugEnv, *, seed: int = 0, skill: float = 1.0) -> Oracle:
        return Oracle(env, self.puzzle().answers, seed=seed, skill=skill)


@dataclass(frozen=True, kw_only=True)
class RealTask(Task):
    """`published` is the name under which `load_data` cuts its pictures from the user's own download."""

    published: str

    def parts(self, seed: int, data: str | Path | None) -> dict[str, Any]:
        if data is None:
            raise ValueError(f"this task needs data: the folder that holds {self.published}, or to download it to")
        return {"data": f"{self.published}:{data}"}


class Oracle:
    """A fixed policy that is told the task's secret. Each team uses it with the chance `skill`, or acts at random."""

    def __init__(self, env: PatchAugEnv, answers: Tensor, *, seed: int, skill: float) -> None:
        if not env.batched.actions.discrete:
            raise ValueError("the oracle plays graded actions")
        self.env, self.answers, self.seed, self.skill = env.batched, answers, seed, skill

    def learn(self, steps: int | None = None) -> Oracle:
        env = self.env
        for _ in range(min(steps or env.total_steps, env.total_steps - env.steps)):
            draws = np.random.default_rng([self.seed, env.batch.augment_seed])
            knows = torch.from_numpy(draws.random((env.batch_size, 1)) < self.skill)
            for right in self.answers[env.rows].unbind(1):
                env.step(torch.where(knows, right, env.actions.sample(right.shape, draws)), check=False, reward=False)
        return self

    def state_dict(self) -> dict[str, Any]:
        """Empty: every draw follows from the batch's seed."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


def tiny_network() -> nn.Module:
    """Three convolutions, for pictures of about 16 pixels. A step takes a few milliseconds."""
    layers: list[nn.Module] = []
    for inputs, outputs, stride in [(3, 16, 2), (16, 32, 2), (32, 32, 1)]:
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))
    return network.to(memory_format=torch.channels_last)
