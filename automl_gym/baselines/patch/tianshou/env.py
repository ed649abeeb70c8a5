"""The live env as a tianshou vector env, and a way to collect from it with no Python loop over slots."""

from typing import Any, Self

import numpy as np
import torch
from tianshou.algorithm.algorithm_base import Policy
from tianshou.data import Batch, ReplayBuffer, to_numpy
from tianshou.env import BaseVectorEnv
from tianshou.utils.torch_utils import torch_train_mode

from automl_gym.baselines.patch.view import View, view_of
from automl_gym.envs.patch_aug import PatchAugEnv


class PatchVectorEnv(BaseVectorEnv):
    """One slot for each agent of the batch, so a round of their actions counts as `len(env)` steps.

    `alone` shows an agent only its own patch. `normalise` standardises features and rewards by moving averages.
    Neither `seed` nor `reset` changes the training, since the library calls them at will.
    """

    def __init__(self, env: PatchAugEnv | View, *, alone: bool = False, normalise: bool = False) -> None:
        # The base class would start a worker for each slot.
        self.view = view_of(env, alone, normalise)
        self.env = self.view.env
        self.env_num, self.is_async, self.is_closed = self.view.slots, False, False

    def frozen_view(self) -> Self:
        """For evaluation: it sees the same classifier and moving averages, and changes neither."""
        return type(self)(self.view.frozen())

    def reset(self, env_id: Any = None, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        observations = self.view.observe_slots()
        observations = observations if env_id is None else observations[self._wrap_id(env_id)]
        return observations, _no_infos(len(observations))

    def step(self, action: Any, id: Any = None) -> Any:
        if id is not None and not np.array_equal(id, np.arange(self.env_num)):
            raise ValueError(
                f"all {self.env_num} slots are one batch and step together, but {np.size(id)} were asked to. "
                f"Collect with n_step, or with an n_episode that is a multiple of {self.env_num}"
            )
        observations, rewards, terminated = self.view.step_slots(action)
        return observations, rewards, terminated, np.zeros_like(terminated), _no_infos(self.env_num)

    def get_env_attr(self, key: str, id: Any = None) -> list[Any]:
        owner = self.view if key in ("observation_space", "action_space") else self.env
        return [getattr(owner, key)] * len(self._wrap_id(id))

    def set_env_attr(self, key: str, value: Any, id: Any = None) -> None:
        setattr(self.env, key, value)

    def seed(self, seed: Any = None) -> list[Any]:
        """Seeds only the action space."""
        return [[self.view.action_space.seed(None if seed is None else int(np.ravel(seed)[0]))]] * self.env_num

    def render(self, **options: Any) -> list[Any]:
        return [self.env.render()]

    def close(self) -> None:
        """The env is the caller's, and stays usable."""


def collect(policy: Policy, env: PatchVectorEnv, steps: int = 1) -> ReplayBuffer:
    """`steps` steps of every slot under a policy with no memory, as a buffer for `algorithm.update`.

    tianshou's own Collector works too, but handles every finished episode in Python, and each patch is one.
    """
    env.view.check_rollout(steps)
    taken, (observations, _) = [], env.reset()
    for _ in range(steps):
        seen: Any = Batch(obs=observations, info=Batch())
        with torch.no_grad(), torch_train_mode(policy, enabled=False):
            actions = policy.add_exploration_noise(to_numpy(policy(seen).act), seen)
        following, rewards, terminated = env.view.step_slots(policy.map_action(actions))
        taken.append((observations, actions, rewards.astype(np.float64), terminated, following))
        observations = following
    obs, act, rew, terminated, obs_next = (
        np.stack(column, 1).reshape(-1, *column[0].shape[1:]) for column in zip(*taken, strict=True)
    )
    # Each slot's steps lie together. Its last is cut off, so that no return runs on into the next slot's.
    truncated = (np.arange(len(obs)) % steps == steps - 1) & ~terminated
    return ReplayBuffer.from_data(obs, act, rew, terminated, truncated, terminated | truncated, obs_next)


def _no_infos(count: int) -> np.ndarray:
    return np.array([{} for _ in range(count)])
