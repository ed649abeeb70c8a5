"""The paper's multi-agent advantage actor-critic, and its single-agent ablation."""

from torch import Tensor

from .learner import Learner
from .rollout import Experience


def critic_loss(returns: Tensor, values: Tensor) -> Tensor:
    """Eq. 4: the squared advantage, with the sampled return standing for Eq. 2's Q."""
    return (returns - values).square().mean()


def actor_loss(log_probabilities: Tensor, advantage: Tensor) -> Tensor:
    """Eq. 5, divided by the team's size: a joint action's log-probability is the sum of its agents'."""
    return -(log_probabilities * advantage).mean()


class A2C(Learner):
    """One shared actor, a central critic on the image's state, and one update for each episode."""

    def update(self, experience: Experience, advantage: Tensor, returns: Tensor) -> None:
        log_probabilities, values, divergence = self.evaluate(experience)
        self.descend(actor_loss(log_probabilities, advantage), critic_loss(returns, values), divergence)


class Independent(A2C):
    """The paper's Patch SingleAutoAugment: actor and critic see one patch, cropped alone, and no image state."""

    alone = True
