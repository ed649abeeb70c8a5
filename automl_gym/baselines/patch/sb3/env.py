"""The live env as a Stable-Baselines3 VecEnv."""

from typing import Any, Self

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from automl_gym.baselines.patch.view import View, view_of
from automl_gym.envs.patch_aug import PatchAugEnv


class PatchVecEnv(VecEnv):
    """One slot for each agent of the batch, so a round of their actions counts as `num_envs` timesteps.

    `alone` shows an agent only its own patch. `normalise` standardises features and rewards by moving averages, but
    not the returns that the library logs. Neither `seed` nor `reset` changes the training, since the library calls
    them at will.
    """

    def __init__(self, env: PatchAugEnv | View, *, alone: bool = False, normalise: bool = False) -> None:
        self.view = view_of(env, alone, normalise)
        self.env = self.view.env
        self._returns, self._length = np.zeros(self.view.slots), 0
        super().__init__(self.view.slots, self.view.observation_space, self.view.action_space)

    def frozen_view(self) -> Self:
        """For evaluation: it sees the same classifier and moving averages, and changes neither."""
        return type(self)(self.view.frozen())

    def reset(self) -> np.ndarray:
        self._returns, self._length = np.zeros(self.num_envs), 0
        return self.view.observe_slots()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict]]:
        observations, rewards, dones = self.view.step_slots(self._actions)
        self._returns += self.view.last_step.patch_rewards.flatten().numpy(force=True)
        self._length += 1
        infos = self._end_episodes(observations) if dones[0] else [{} for _ in dones]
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

    def _end_episodes(self, observations: np.ndarray) -> list[dict]:
        """`episode` is what a `Monitor` would add, from which the library logs `rollout/ep_rew_mean`."""
        returns, length = self._returns.tolist(), self._length
        self._returns, self._length = np.zeros(self.num_envs), 0
        return [
            {"terminal_observation": row, "episode": {"r": total, "l": length}}
            for row, total in zip(observations, returns, strict=True)
        ]

    def _for_each(self, value: Any, indices: Any) -> list[Any]:
        return [value for _ in self._get_indices(indices)]
