"""What the commands need from an algorithm."""

from typing import Protocol

from automl_gym.envs.patch_aug import PatchAugEnv


class Agent(Protocol):
    """Built as `MyAgent(env, seed=seed)`. Only `learn` is required.

    Where they exist, the commands also use:
        state_dict() and load_state_dict(state): for checkpoints, without which a run cannot be resumed.
        metrics(): a dict of numbers for the log, such as the policy's entropy.
        save(path): to write the trained policy.
        supports_distributed = True, on the class: it keeps its policy the same in all of torchrun's processes.
    """

    def __init__(self, env: PatchAugEnv, *, seed: int) -> None: ...

    def learn(self, steps: int) -> object:
        """Takes `steps` steps of the env, or up to the end of a rollout more. The commands call it again and again."""
