"""A policy's distribution over actions, in the form that the libraries call."""

import torch
from torch import Tensor
from torch.distributions import Distribution

from automl_gym.agents.patch import Policy


class PolicyDistribution(Distribution):
    """From the `logits` that the network of `policy` gave. It draws from torch's global generator."""

    def __init__(self, logits: Tensor, policy: Policy) -> None:
        self.choice, self.device = policy.distribution(logits), logits.device
        super().__init__(logits.shape[:-1], torch.Size(policy.actions.shape), validate_args=False)

    def sample(self, sample_shape: object = ()) -> Tensor:
        return self.choice.sample(torch.Generator(self.device).manual_seed(int(torch.randint(2**62, ()))))

    @property
    def mode(self) -> Tensor:
        return self.choice.sample(None)

    deterministic_sample = mode

    @property
    def variance(self) -> Tensor:
        """A choice has none, as torch's `Categorical` says too. tianshou's collector asks."""
        return torch.full(self.batch_shape + self.event_shape, torch.nan, device=self.device)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.choice.log_probability(value if self.event_shape else value.long())

    def entropy(self) -> Tensor:
        """The agents' mean, in the place of each: every library goes on to average them."""
        return self.choice.entropy().expand(self.batch_shape)
