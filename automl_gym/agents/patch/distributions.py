"""Distributions over an agent's actions. Unlike torch's, they take a generator and never make the host wait."""

import math

import torch
from torch import Tensor
from torch.distributions import Kumaraswamy
from torch.nn.functional import softplus

from automl_gym.envs.patch_aug.actions import ContinuousActions
from automl_gym.envs.patch_aug.rewards import Reward

from .settings import Bound

EDGE = 1e-4  # that a magnitude keeps from 0 and 1, where its density may be infinite


class Choice:
    """One of the discrete actions, from logits [..., actions]."""

    def __init__(self, logits: Tensor) -> None:
        self.log_probabilities = logits.log_softmax(-1)

    def sample(self, generator: torch.Generator | None) -> Tensor:
        """With no generator, the likeliest."""
        if generator is None:
            return self.log_probabilities.argmax(-1)
        cumulative = self.log_probabilities.exp().cumsum(-1)[..., :-1]
        draws = torch.rand(*cumulative.shape[:-1], 1, generator=generator, device=cumulative.device)
        return (draws >= cumulative).sum(-1)

    def log_probability(self, actions: Tensor) -> Tensor:
        return self.log_probabilities.gather(-1, actions[..., None])[..., 0]

    def entropy(self) -> Tensor:
        """The agents' mean, in nats."""
        return -(self.log_probabilities.exp() * self.log_probabilities).sum(-1).mean()

    def divergence(self) -> Tensor:
        """The agents' mean KL divergence from the uniform policy."""
        return math.log(self.log_probabilities.shape[-1]) - self.entropy()


class ChoiceWithMagnitude(Choice):
    """An operation or none, and then a magnitude from a Kumaraswamy distribution, which is like a Beta.

    `outputs` [..., 3 choices] holds the logits, and two shape parameters for each choice. Zeros are uniform.
    """

    def __init__(self, outputs: Tensor, actions: ContinuousActions) -> None:
        logits, a, b = outputs.chunk(3, -1)
        super().__init__(logits)
        a, b = ((softplus(each) / math.log(2)).clamp(0.05, 100) for each in (a, b))
        self.actions, self.shapes = actions, (a, b)

    def sample(self, generator: torch.Generator | None) -> Tensor:
        """With no generator, the likeliest operation at its median magnitude."""
        choices = super().sample(generator)
        shares = 0.5 if generator is None else torch.rand(choices.shape, generator=generator, device=choices.device)
        magnitudes = self._magnitudes(choices).icdf(torch.as_tensor(shares))
        return self.actions.encode(choices - 1, magnitudes.clamp(EDGE, 1 - EDGE))

    def log_probability(self, actions: Tensor) -> Tensor:
        choices = self.actions.operations(actions) + 1
        (a, b), x = self._shapes_of(choices), actions[..., -1].clamp(EDGE, 1 - EDGE)
        density = (a * b).log() + (a - 1) * x.log() + (b - 1) * (-torch.expm1(a * x.log())).log()
        return super().log_probability(choices) + density * (choices > 0)

    def entropy(self) -> Tensor:
        spread = Kumaraswamy(*self.shapes, validate_args=False).entropy()
        return super().entropy() + (self.log_probabilities.exp() * spread)[..., 1:].sum(-1).mean()

    def _shapes_of(self, choices: Tensor) -> tuple[Tensor, Tensor]:
        a, b = (each.gather(-1, choices[..., None])[..., 0] for each in self.shapes)
        return a, b

    def _magnitudes(self, choices: Tensor) -> Kumaraswamy:
        return Kumaraswamy(*self._shapes_of(choices), validate_args=False)


def divergence_bound(setting: Bound, reward: Reward) -> float | None:
    return getattr(reward, "max_divergence", None) if setting == "auto" else setting


def overshoot_penalty(divergence: Tensor, bound: float) -> Tensor:
    """A wall from just under the bound. Rewards are standardised, so none is steep enough to climb it."""
    return bound * (divergence / bound - 0.9).relu().square()
