"""Policies that do not learn. They pay for no features and, unless the env has `log_reward`, for no reward."""

import abc
from typing import Any

import numpy as np

from automl_gym.agents.patch import Trainer
from automl_gym.augment import Augmented
from automl_gym.envs.patch_aug import Batch


class FixedPolicy(Trainer):
    supports_distributed = True

    def advance(self) -> None:
        batch = self.env.batch
        self.step(batch, np.random.default_rng([self.seed, batch.augment_seed]))

    @abc.abstractmethod
    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        """Has the env train on this policy's version of the batch."""

    def state_dict(self) -> dict[str, Any]:
        """Empty: every draw follows from the batch's seed."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class NoAugmentation(FixedPolicy):
    """The paper's baseline: only the env's crop and flip."""

    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        self.env.train_on(Augmented(batch.images, batch.labels))


class RandomPatches(FixedPolicy):
    """The paper's Patch RandAugment: every agent draws its action uniformly."""

    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        env = self.env
        for _ in range(env.game.rounds):
            env.step(env.actions.sample((env.batch_size, env.team_size), draws), check=False, reward=False)
