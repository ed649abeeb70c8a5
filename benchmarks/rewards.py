"""Rewards that were tried and did not become options. `compare` takes them as `--reward benchmarks.rewards:NAME`."""

from automl_gym.envs.patch_aug.rewards import excess


def easier(feedback):
    """Eq. 1 without the entropy of mixed labels."""
    return -excess(feedback)


def target_difficulty(feedback):
    """Highest where the augmentation adds half a nat."""
    return 0.5 - (excess(feedback) - 0.5).abs()
