"""The presets' hyperparameters. An algorithm has the same ones in every library."""

from dataclasses import dataclass

from automl_gym.agents.patch.settings import Bound, LearnerSettings, PolicySettings


@dataclass(frozen=True, kw_only=True)
class PresetSettings(PolicySettings):
    learning_rate: float = 3e-3
    """Adam's."""
    gamma: float = 0.99
    """The discount from one round on an image to the next."""
    rollout: int = 1
    """Steps of the classifier between updates."""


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
class ReplaySettings(PresetSettings):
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


@dataclass(frozen=True, kw_only=True)
class IPPOSettings(PPOSettings):
    learning_rate: float = 6e-3
    clip: float = 0.4
    epochs: int = 4


@dataclass(frozen=True, kw_only=True)
class TeamQSettings(ReplaySettings):
    replay: int = 128
    """More than for an agent on its own, since a step gives only one reward for each team."""
    sample: int = 256
    """Teams' transitions in an update."""


@dataclass(frozen=True, kw_only=True)
class QMIXSettings(TeamQSettings):
    learning_rate: float = 6e-3
    exploration: float = 0.4
    mixer_width: int = 4


@dataclass(frozen=True, kw_only=True)
class FACMACSettings(TeamQSettings):
    replay: int = 32
    entropy_weight: float = 0.03
    """Keeps the actor from settling before the critic knows anything."""
