"""PatchAugEnv for tianshou: an adapter for any algorithm, and presets."""

from automl_gym.baselines.extras import advising_on_extras

with advising_on_extras():
    from .env import PatchVectorEnv, collect
    from .presets import A2C, DQN, PPO, Independent

__all__ = ["A2C", "DQN", "PPO", "Independent", "PatchVectorEnv", "collect"]
