"""The env as one small team that plays many games at once, as VMAS and JaxMARL present theirs."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from gymnasium.spaces import Box, Space
from pettingzoo import ParallelEnv

from automl_gym.envs.patch_aug import PatchAugEnv

from .view import View, view_of


class PatchTeamEnv(ParallelEnv):
    """One agent for each place in the grid, `patch_<i>`, and with `whole_image` one called `image`.

    Each image of the batch is one of `num_envs` games. Observations, actions, rewards and terminations are arrays
    with that leading axis, while the spaces describe one game. `group_map` lists the agents that are alike.

    `alone` shows an agent only its own patch. `normalise` standardises features and rewards by moving averages.
    """

    metadata = {"name": "patch_team_v0", "render_modes": ["human", "rgb_array"]}  # noqa: RUF012

    def __init__(self, env: PatchAugEnv | View, *, alone: bool = False, normalise: bool = False) -> None:
        self.view = view = view_of(env, alone, normalise)
        self.num_envs, self.group_map, self.render_mode = view.core.batch_size, view.groups, view.env.render_mode
        self.possible_agents = [agent for group in view.groups.values() for agent in group]
        self.agents: list[str] = []
        self.state_space = Box(-np.inf, np.inf, (view.features,), np.float32)

    def frozen_view(self) -> Self:
        """For evaluation: it sees the same classifier and moving averages, and changes neither."""
        return type(self)(self.view.frozen())

    def observation_space(self, agent: str) -> Space:
        return self.view.observation_space

    def action_space(self, agent: str) -> Space:
        return self.view.action_space

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        """`seed` seeds only the action space."""
        if seed is not None:
            self.view.action_space.seed(seed)
        self.agents = list(self.possible_agents)
        return self._by_agent(self.view.observe()[0]), self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """All games end together."""
        rewards, terminated = self.view.step(self._joint_action(actions))
        self.agents = [] if terminated else self.agents
        if self.render_mode == "human":
            self.render()
        ended, cut_off = (self._by_agent(torch.full(rewards.shape, value)) for value in (terminated, False))
        return self._by_agent(self.view.observe()[0]), self._by_agent(rewards), ended, cut_off, self._infos()

    def state(self) -> np.ndarray:
        """[num_envs, D]: each team's image."""
        return self.view.observe()[1].numpy(force=True)

    def render(self) -> np.ndarray | None:
        return self.view.env.render()

    def _by_agent(self, values: torch.Tensor) -> dict[str, np.ndarray]:
        return dict(zip(self.possible_agents, values.numpy(force=True).swapaxes(0, 1), strict=True))

    def _infos(self) -> dict[str, dict]:
        return {agent: {} for agent in self.possible_agents}

    def _joint_action(self, actions: Mapping[str, Any]) -> torch.Tensor:
        if not self.agents:
            raise RuntimeError("no episode is under way: call reset() before step()")
        if not isinstance(actions, Mapping) or actions.keys() != set(self.agents):
            raise ValueError(f"actions must be a dict with one entry for each of {', '.join(self.agents)}")
        shape = [self.num_envs, *self.view.core.actions.shape]
        columns = [torch.as_tensor(actions[agent]) for agent in self.agents]
        for agent, column in zip(self.agents, columns, strict=True):
            if list(column.shape) != shape:
                raise ValueError(f"actions[{agent!r}] must be {shape}, one for each game; got {list(column.shape)}")
        return torch.stack(columns, 1)
