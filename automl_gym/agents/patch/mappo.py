"""Multi-agent PPO: A2C's networks, with several clipped updates from each episode."""

import torch
from torch import Tensor

from .a2c import critic_loss
from .learner import Learner
from .rollout import Experience
from .settings import MAPPOSettings


def clipped_loss(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's surrogate, on each agent's own probability ratio [B, N]."""
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class MAPPO(Learner):
    Settings = MAPPOSettings

    def update(self, experience: Experience, advantage: Tensor, returns: Tensor) -> None:
        for _ in range(self.settings.epochs):
            for rows in self._minibatches(len(advantage)):
                part = Experience(*(column[rows] for column in experience))
                log_probabilities, values, divergence = self.evaluate(part)
                ratio = (log_probabilities - part.log_probabilities).exp()
                actor_loss = clipped_loss(ratio, advantage[rows], self.settings.clip)
                self.descend(actor_loss, critic_loss(returns[rows], values), divergence)

    def _minibatches(self, count: int) -> tuple[Tensor | slice, ...]:
        if self.settings.minibatches == 1:
            return (slice(None),)
        return torch.randperm(count, generator=self._generator, device=self.env.device).chunk(self.settings.minibatches)
