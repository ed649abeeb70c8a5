"""An episode's experience, and the advantages that follow from it."""

from typing import NamedTuple

import torch
from torch import Tensor

from automl_gym.envs.patch_aug import Observation


class Experience(NamedTuple):
    """One row for each image. Values and rewards have one column for the team, or one for each agent."""

    patches: Tensor  # [B, N, D], standardised
    image: Tensor  # [B, D]
    actions: Tensor  # [B, N]
    log_probabilities: Tensor  # [B, N], of those actions when they were taken
    values: Tensor  # [B, 1 or N]
    rewards: Tensor  # [B, 1 or N]

    @property
    def seen(self) -> Observation:
        return Observation(self.patches, self.image)


def advantages(rewards: Tensor, values: Tensor, gamma: float, gae_lambda: float) -> Tensor:
    """Generalised advantages over one whole episode, time first. At `gae_lambda` = 1 they are Eq. 3's Q - V."""
    result = []
    advantage = next_value = torch.zeros_like(values[0])
    for reward, value in zip(rewards.unbind()[::-1], values.unbind()[::-1], strict=True):
        advantage = reward + gamma * next_value - value + gamma * gae_lambda * advantage
        next_value = value
        result.append(advantage)
    return torch.stack(result[::-1])


def standardised(advantages: Tensor) -> Tensor:
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8)
