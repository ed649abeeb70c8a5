"""The small networks that learners are made of."""

from typing import cast

import torch
from torch import Tensor, nn

from automl_gym.envs.patch_aug import Observation


class RunningScale(nn.Module):
    """Standardises along the last axis by moving averages, since the classifier's features drift as it trains."""

    mean: Tensor
    variance: Tensor
    updates: Tensor
    RATE = 0.02

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("updates", torch.zeros(()))

    def update(self, values: Tensor) -> None:
        values = values.reshape(-1, len(self.mean))
        rate = self.updates.add_(1).reciprocal().clamp_(min=self.RATE)
        self.mean.lerp_(values.mean(0), rate)
        self.variance.lerp_((values - self.mean).square_().mean(0), rate)

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) * (self.variance + 1e-12).rsqrt()).clamp_(-10, 10)


class PatchNetwork(nn.Module):
    """An MLP on an agent's features and, unless `alone`, its image's. Its outputs start at 0."""

    def __init__(self, features: int, hidden: int, outputs: int, *, alone: bool) -> None:
        super().__init__()
        self.patch = nn.Linear(features, hidden)
        self.image = None if alone else nn.Linear(features, hidden, bias=False)
        self.head = _head(hidden, outputs)

    @property
    def last(self) -> nn.Linear:
        return cast(nn.Linear, self.head[-1])

    def forward(self, seen: Observation | Tensor) -> Tensor:
        """[..., outputs] from flat rows [..., 2 D], or more cheaply from teams, whose image is projected once."""
        if isinstance(seen, Tensor):
            patches, image = seen.tensor_split([self.patch.in_features], -1)
        else:
            patches, image = seen.patches, seen.image[:, None]
        hidden = self.patch(patches)
        return self.head(hidden if self.image is None else hidden + self.image(image))


class CentralCritic(nn.Module):
    """V(s): one value for the team, from the image's features."""

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(features, hidden), _head(hidden, 1))

    def forward(self, seen: Observation) -> Tensor:
        """[B, 1, 1]."""
        return self.layers(seen.image)[:, None]


def _head(hidden: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)  # a policy starts as random patches
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), last)
