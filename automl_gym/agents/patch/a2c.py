"""The paper's multi-agent advantage actor-critic, and its single-agent ablation."""

from torch import Tensor

from .mappo import MAPPO
from .settings import A2CSettings


class A2C(MAPPO):
    """MAPPO's networks and advantages, with one plain policy-gradient step for each episode."""

    Settings = A2CSettings

    def minibatches(self, count: int) -> list[Tensor | slice]:
        return [slice(None)]

    def actor_loss(self, log_ratio: Tensor, advantage: Tensor) -> Tensor:
        """Eq. 5, for each agent: a joint action's log-probability is the sum of its agents'."""
        return -log_ratio * advantage


class Independent(A2C):
    """The paper's Patch SingleAutoAugment: actor and critic see one patch, cropped alone, and no image state."""

    alone = True
