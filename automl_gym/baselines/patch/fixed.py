"""Policies that do not learn. They pay for no features and no reward."""

import abc
from typing import Any, Self

import numpy as np
import torch

from automl_gym.augment import Augmented
from automl_gym.envs.patch_aug import Batch, PatchAugEnv


class FixedPolicy(abc.ABC):
    supports_distributed = True

    def __init__(self, env: PatchAugEnv, *, seed: int = 0) -> None:
        self.env, self.seed = env.batched, seed

    def learn(self, steps: int | None = None) -> Self:
        """Trains the classifier, for `steps` steps or until the env is finished."""
        for _ in range(self.env.total_steps if steps is None else steps):
            if self.env.finished:
                break
            batch = self.env.batch
            self.step(batch, np.random.default_rng([self.seed, batch.augment_seed]))
        return self

    @abc.abstractmethod
    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        """Calls `env.train_on` with this policy's version of the batch."""

    def state_dict(self) -> dict[str, Any]:
        """Empty: every draw follows from the batch's seed."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        pass


class NoAugmentation(FixedPolicy):
    """The paper's baseline: only the env's pad, crop and flip."""

    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        self.env.train_on(Augmented(batch.images, batch.labels))


class RandomPatches(FixedPolicy):
    """The paper's Patch RandAugment: every patch draws its operation uniformly."""

    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        actions = torch.from_numpy(draws.integers(len(self.env.ops), size=(self.env.batch_size, self.env.patches)))
        actions = actions.to(self.env.device, non_blocking=True)
        self.env.train_on(self.env.augment(actions), actions)
