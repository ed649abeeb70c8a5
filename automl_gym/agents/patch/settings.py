"""The built-in learners' hyperparameters."""

from dataclasses import dataclass
from typing import Literal

Bound = float | Literal["auto"] | None


@dataclass(frozen=True, kw_only=True)
class LearnerSettings:
    learning_rate: float = 1e-3
    """Adam's, for the actor and the critic."""
    hidden: int = 64
    """The width of their hidden layers."""
    value_weight: float = 0.5
    entropy_weight: float = 0.001
    max_divergence: Bound = "auto"
    """On the policy's mean KL divergence from uniform, in nats. auto is the reward's own bound, and None is none."""
    gamma: float = 0.99
    """The discount within an episode of several batches."""
    gae_lambda: float = 1.0
    """1 gives plain returns, as in Eq. 2."""

    def __post_init__(self) -> None:
        numbers = dict(vars(self))
        bound = numbers.pop("max_divergence")
        if bound not in ("auto", None) and not (isinstance(bound, int | float) and bound > 0):
            raise ValueError(f"max_divergence must be above 0, 'auto', or None for no bound; got {bound!r}")
        for name, value in numbers.items():
            if not (value >= 0 and (value <= 1 or name not in ("gamma", "gae_lambda"))):
                raise ValueError(f"{name} must be 0 or more, and at most 1 if it is a discount; got {value!r}")
        for name in ("hidden", "epochs", "minibatches"):
            if getattr(self, name, 1) < 1:
                raise ValueError(f"{name} must be at least 1, got {getattr(self, name)!r}")


@dataclass(frozen=True, kw_only=True)
class MAPPOSettings(LearnerSettings):
    gae_lambda: float = 0.95
    clip: float = 0.2
    """How far from 1 an agent's probability ratio is rewarded for moving."""
    epochs: int = 2
    """Passes over each episode."""
    minibatches: int = 1
    """Updates in a pass."""
