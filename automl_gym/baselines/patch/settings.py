"""The presets' hyperparameters. An algorithm has the same ones in every library."""

import math
from dataclasses import dataclass, fields

from automl_gym.agents.patch.settings import Bound, LearnerSettings

SHARES = ("gamma", "gae_lambda", "final_epsilon", "exploration")


@dataclass(frozen=True, kw_only=True)
class PresetSettings:
    learning_rate: float = 3e-3
    """Adam's."""
    hidden: int = 64
    """The width of each network's two hidden layers."""
    gamma: float = 0.99
    """The discount within an episode of several batches."""
    rollout: int = 1
    """Steps of the classifier between updates."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, most = getattr(self, field.name), 1 if field.name in SHARES else math.inf
            if field.name == "max_divergence":
                LearnerSettings(max_divergence=value)  # which checks it
            elif field.type is int and not (isinstance(value, int) and value >= 1):
                raise ValueError(f"{field.name} must be a whole number, at least 1, got {value!r}")
            elif not (isinstance(value, int | float) and 0 <= value <= most):
                raise ValueError(f"{field.name} must be a number from 0 to {most}, got {value!r}")


@dataclass(frozen=True, kw_only=True)
class A2CSettings(PresetSettings):
    value_weight: float = 0.5
    entropy_weight: float = 0.01
    max_divergence: Bound = LearnerSettings.max_divergence
    """As for the built-in agents. Near this KL divergence from the uniform policy, the entropy weight rises steeply."""
    gae_lambda: float = 1.0
    max_grad_norm: float = 0.5


@dataclass(frozen=True, kw_only=True)
class PPOSettings(A2CSettings):
    gae_lambda: float = 0.95
    clip: float = 0.2
    """How far from 1 an agent's probability ratio is rewarded for moving."""
    epochs: int = 2
    """Passes over each rollout."""
    minibatches: int = 1
    """Updates in a pass."""


@dataclass(frozen=True, kw_only=True)
class DQNSettings(PresetSettings):
    replay: int = 8
    """Steps of the classifier that are kept. Few, since older features and losses came from another network."""
    updates: int = 2
    """After each rollout."""
    sample: int = 512
    """Agents' transitions in an update."""
    target_interval: int = 8
    """Rollouts between copies to the target network."""
    exploration: float = 0.2
    """The share of the training over which epsilon falls from 1."""
    final_epsilon: float = 0.1
