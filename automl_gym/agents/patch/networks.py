"""The actor that all patches share, and the critic."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from automl_gym.envs.patch_aug import Observation
from automl_gym.envs.patch_aug.rewards import MAX_DIVERGENCE, Reward

from .settings import Bound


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
    """An MLP on a patch's features and, unless `alone`, its image's, which are projected once for all its patches."""

    def __init__(self, features: int, hidden: int, outputs: int, *, alone: bool) -> None:
        super().__init__()
        self.patch = nn.Linear(features, hidden)
        self.image = None if alone else nn.Linear(features, hidden, bias=False)
        self.head = _head(hidden, outputs)

    def forward(self, seen: Observation) -> Tensor:
        """[B, N, outputs]."""
        hidden = self.patch(seen.patches)
        return self.head(hidden if self.image is None else hidden + self.image(seen.image)[:, None])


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
    nn.init.zeros_(last.weight)  # the policy starts as random patches
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), last)


class Actor(nn.Module):
    """π(a | o, s), shared by all agents."""

    def __init__(self, *, features: int, hidden: int, ops: int, alone: bool) -> None:
        super().__init__()
        self.options: dict[str, Any] = {"features": features, "hidden": hidden, "ops": ops, "alone": alone}
        self.patch_scale, self.image_scale = RunningScale(features), RunningScale(features)
        self.network = PatchNetwork(features, hidden, ops, alone=alone)

    def standardise(self, seen: Observation, *, update: bool = False) -> Observation:
        if update:
            self.patch_scale.update(seen.patches)
            self.image_scale.update(seen.image)
        return Observation(self.patch_scale(seen.patches), self.image_scale(seen.image))

    def forward(self, standardised: Observation) -> Tensor:
        """Log-probabilities [B, N, ops]."""
        return self.network(standardised).log_softmax(2)

    @torch.no_grad()
    def predict(self, seen: Observation, generator: torch.Generator | None) -> Tensor:
        """Actions [B, N]: sampled or, with no generator, the likeliest."""
        log_probabilities = self(self.standardise(seen))
        return log_probabilities.argmax(2) if generator is None else sample(log_probabilities, generator)


class ActorCritic(nn.Module):
    """All that a learner trains. Without a `central` critic each agent has a value of its own."""

    def __init__(self, actor: Actor, *, central: bool) -> None:
        super().__init__()
        self.actor, self.central = actor, central
        features, hidden, alone = (actor.options[name] for name in ("features", "hidden", "alone"))
        self.critic = CentralCritic(features, hidden) if central else PatchNetwork(features, hidden, 1, alone=alone)
        self.reward_scale = RunningScale(1)

    def forward(self, standardised: Observation) -> tuple[Tensor, Tensor]:
        """Log-probabilities [B, N, ops] and values [B, 1 or N]."""
        return self.actor(standardised), self.critic(standardised)[..., 0]


def sample(log_probabilities: Tensor, generator: torch.Generator) -> Tensor:
    """By inverse distribution: one draw for each agent, and unlike `multinomial` nothing that makes the host wait."""
    cumulative = log_probabilities.exp().cumsum(-1)[..., :-1]
    draws = torch.rand(*cumulative.shape[:-1], 1, generator=generator, device=cumulative.device)
    return (draws >= cumulative).sum(-1)


def divergence(log_probabilities: Tensor) -> Tensor:
    """The agents' mean KL divergence from the uniform policy, which is ln(ops) less their entropy."""
    return (log_probabilities.exp() * log_probabilities).sum(-1).mean() + math.log(log_probabilities.shape[-1])


def divergence_bound(setting: Bound, reward: Reward) -> float | None:
    if setting != "auto":
        return setting
    return next((bound for bounded, bound in MAX_DIVERGENCE.items() if bounded is reward), None)


def overshoot_penalty(divergence: Tensor, bound: float) -> Tensor:
    """A wall from just under the bound. Advantages are standardised, so no reward is steep enough to climb it."""
    return bound * (divergence / bound - 0.9).relu().square()
