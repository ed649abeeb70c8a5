"""The live env as a Stable-Baselines3 VecEnv."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from automl_gym.baselines.patch.view import View
from automl_gym.envs.patch_aug import PatchAugEnv


class PatchVecEnv(VecEnv):
    """One slot for each patch of the batch, so a step of the classifier counts as `num_envs` timesteps.

    `alone` shows an agent only its own patch. `normalise` standardises features and rewards by moving averages.
    Neither `seed` nor `reset` changes the training, since the library calls them at will.
    """

    def __init__(self, env: PatchAugEnv, *, alone: bool = False, normalise: bool = False) -> None:
        self.env, self.view = env, View(env, alone=alone, normalise=normalise)
        super().__init__(self.view.slots, self.view.observation_space, self.view.action_space)

    def reset(self) -> np.ndarray:
        return self.view.observe_slots()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict]]:
        observations, rewards, dones = self.view.step_slots(self._actions)
        infos = [{"terminal_observation": row} for row in observations] if dones[0] else [{} for _ in dones]
        if self.render_mode == "human":
            self.render()
        return observations, rewards, dones, infos

    def render(self, mode: str | None = None) -> np.ndarray | None:
        return self.env.render()

    def close(self) -> None:
        """The env is the caller's, and stays usable."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self._for_each(getattr(self.env, attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.env, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        """Calls it once, as all slots are one env."""
        return self._for_each(getattr(self.env, method_name)(*method_args, **method_kwargs), indices)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return self._for_each(False, indices)

    def _for_each(self, value: Any, indices: Any) -> list[Any]:
        return [value for _ in self._get_indices(indices)]
