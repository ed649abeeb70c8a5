"""The built-in learners' hyperparameters."""

import math
from dataclasses import dataclass, fields
from typing import ClassVar, Literal, get_args, get_origin

Bound = float | Literal["auto"] | None
MAX_HIDDEN = 4096
SHARES = ("gamma", "gae_lambda", "final_epsilon", "exploration")


@dataclass(frozen=True, kw_only=True)
class PolicySettings:
    """What every learner takes. A subclass's numbers and choices are checked by their types."""

    hidden: int = 64
    """The width of the networks' two hidden layers."""
    blind: bool = False
    """Zero every observation, which shows how much of a score comes from seeing."""

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            most = 1 if name in SHARES else MAX_HIDDEN if name == "hidden" else math.inf
            number = isinstance(value, int | float)
            if field.type is int and not (isinstance(value, int) and 1 <= value <= most):
                raise ValueError(f"{name} must be a whole number from 1 to {most}, got {value!r}")
            if field.type is float and not (number and 0 <= value <= most):
                raise ValueError(f"{name} must be a number from 0 to {most}, got {value!r}")
            if field.type is Bound and value not in ("auto", None) and not (number and value > 0):
                raise ValueError(f"{name} must be above 0, 'auto', or None for no bound; got {value!r}")
            choices = (True, False) if field.type is bool else get_args(field.type)
            if (field.type is bool or get_origin(field.type) is Literal) and value not in choices:
                raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, got {value!r}")


@dataclass(frozen=True, kw_only=True)
class LearnerSettings(PolicySettings):
    learning_rate: float = 1e-3
    """For the actor and the critic."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """sgd is the authors': Nesterov momentum, weight decay and a cosine decay of the rate."""
    value_weight: float = 0.5
    entropy_weight: float = 0.001
    max_divergence: Bound = "auto"
    """On the policy's mean KL divergence from uniform, in nats. auto is the reward's own bound, and None is none."""
    gamma: float = 0.99
    """The discount from one round on an image to the next."""
    gae_lambda: float = 1.0
    """1 gives plain returns, as in Eq. 2."""

    version_1: ClassVar[dict[str, float]] = {}
    """The defaults that were different in runs of format version 1."""


@dataclass(frozen=True, kw_only=True)
class A2CSettings(LearnerSettings):
    """The paper's update has neither of MAPPO's safeguards."""

    barrier_weight: ClassVar[float] = 0
    clip: ClassVar[float] = math.inf


@dataclass(frozen=True, kw_only=True)
class MAPPOSettings(LearnerSettings):
    learning_rate: float = 6e-3
    barrier_weight: float = 0.01
    """Of a penalty that grows without limit as any action's probability nears 0, so that a choice can be undone."""
    gae_lambda: float = 0.95
    clip: float = 0.2
    """How far from 1 an agent's probability ratio is rewarded for moving."""
    epochs: int = 2
    """Passes over each episode."""
    minibatches: int = 1
    """Updates in a pass."""

    version_1: ClassVar[dict[str, float]] = {"learning_rate": 1e-3, "barrier_weight": 0}
