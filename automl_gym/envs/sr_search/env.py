"""SRSearchEnv: an episode spells out one architecture, and its last step trains it."""

import copy
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces

from automl_gym.envs.sr_search.arguments import choose_evaluator, choose_space
from automl_gym.envs.sr_search.candidate import DEFAULT_BUDGET, Candidate
from automl_gym.envs.sr_search.rewards import (
    FRONT_MARKS,
    HIGHEST_REWARD,
    LOWEST_REWARD,
    USUAL_PSNR,
    FrontTracker,
    PsnrEstimate,
    mse_reward,
)
from automl_gym.envs.sr_search.scoreboard import Scoreboard
from automl_gym.envs.sr_search.viewer import draw_architecture
from automl_gym.runs import Executor, resolve_device
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.cells import AnyCell
from automl_gym.sr.latency import LatencyModel
from automl_gym.sr.photos import Photos
from automl_gym.sr.recipes import Recipe

SLOWEST_LATENCY = 100.0


class SRSearchEnv(gymnasium.Env[np.ndarray, Any]):
    """Search for a super-resolution network, a cell per step. docs/sr-search-env.md is the full manual.

    Actions: `Discrete`, an index into `env.space.choices`; `action_masks()` tells which fit the cost limits.
    Observations: a `Box` with the position, one-hot, the features of each cell so far and, if asked for, the front.
    Rewards: 0 until the last step. Then "psnr" pays for quality alone, and "hypervolume" for the volume that the
    network adds to the front.
    Episode end: `terminated` after `cells` steps. Budget and scores carry on from episode to episode.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        *,
        space: str | None = None,
        cells: int | None = None,
        choices: Sequence[AnyCell | str] | None = None,
        scale: int | None = None,
        budget: int = DEFAULT_BUDGET,
        evaluator: str | Path | Callable[[Architecture], float] = "live",
        data: str | Path | Photos | None = None,
        recipe: str | Recipe | None = None,
        steps: int | None = None,
        early_stopping: bool = False,
        max_mult_adds: float | None = None,
        max_parameters: float | None = None,
        max_latency: float | None = None,
        latency_model: str | Path | LatencyModel | None = None,
        min_psnr: float | None = None,
        latency: bool = False,
        reward: str | Callable[[float, float], float] = "psnr",
        observe_front: bool | None = None,
        vector_reward: bool = False,
        cache: str | Path | None = None,
        executor: Executor | None = None,
        device: str = "auto",
        seed: int = 0,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'ansi', 'rgb_array' or None, not {render_mode!r}")
        if not callable(reward) and reward not in ("psnr", "hypervolume"):
            raise ValueError(f"reward must be 'psnr', 'hypervolume' or a function, not {reward!r}")
        if vector_reward and reward == "hypervolume":
            raise ValueError(f"the reward {reward!r} counts costs already, so it cannot go with vector_reward")
        if executor is None:
            resolve_device(device)
        plain = str(choices[0] if choices else space).startswith("plain")
        live: dict[str, Any] = {"data": data, "recipe": recipe, "steps": steps, "cache": cache}
        found = choose_evaluator(evaluator, plain=plain, scale=scale, seed=seed, device=device, **live)
        limits = {"max_mult_adds": max_mult_adds, "max_parameters": max_parameters, "max_latency": max_latency}
        self.space = choose_space(found, space, cells, choices, scale, limits, latency_model)
        self.scoreboard = Scoreboard(
            self.space,
            found,
            budget=budget,
            min_psnr=min_psnr,
            early_stopping=early_stopping,
            latency_device=device if latency else None,
            cache=cache,
            executor=executor,
        )
        self.render_mode, self.reward, self._vector_reward = render_mode, reward, vector_reward
        self._observe_front = reward == "hypervolume" if observe_front is None else observe_front
        self._front, self._estimate = FrontTracker(self.scoreboard), PsnrEstimate(self.scoreboard)
        self._features = np.array([cell.features for cell in self.space.choices], np.float32)
        size = self.space.cells * (1 + self._features.shape[1]) + 1 + (FRONT_MARKS + 1) * self._observe_front
        self.observation_space = spaces.Box(0.0, 1.0, (size,), np.float32)
        self.action_space = spaces.Discrete(len(self.space.choices))
        if vector_reward:
            low = self._reward_vector(LOWEST_REWARD, Candidate("", *self.space.dearest, latency=SLOWEST_LATENCY))
            self.reward_dim = len(low)
            self.reward_space = spaces.Box(low, np.array([HIGHEST_REWARD, 0, 0, 0], np.float32)[: len(low)])
        self._begin()

    @property
    def evaluations(self) -> int:
        """How much of the budget is spent."""
        return len(self.scoreboard.results)

    @property
    def finished(self) -> bool:
        """Whether the budget is spent, or the space exhausted. Episodes go on, but nothing new is trained."""
        return self.scoreboard.remaining == 0

    def front(self) -> list[Candidate]:
        """The Pareto front so far, cheapest first."""
        return self.scoreboard.front()

    def hypervolume(self) -> float:
        return self.scoreboard.hypervolume()

    def action_masks(self) -> np.ndarray:
        """Which actions can still be completed within the cost limits. After the last step, none."""
        if len(self.chosen) == self.space.cells:
            return np.zeros(len(self.space.choices), bool)
        return self.space.mask(self.chosen)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._begin()
        return self._observation.copy(), self._info()

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        position, cells, width = len(self.chosen), self.space.cells, self._features.shape[1]
        if position == cells:
            raise gymnasium.error.ResetNeeded("the episode is over: call reset()")
        choice = int(action)
        if choice != action or not 0 <= choice < len(self._features):
            raise ValueError(f"an action is an integer from 0 to {len(self._features) - 1}, not {action}")
        self.chosen.append(choice)
        observation, start = self._observation, cells + 1 + position * width
        observation[position], observation[position + 1] = 0, 1
        observation[start : start + width] = self._features[choice]
        if position + 1 < cells:
            reward = np.zeros(self.reward_dim, np.float32) if self._vector_reward else 0.0
            return observation.copy(), reward, False, False, self._info()
        reward, outcome = self._conclude()
        self._show_front()
        return observation.copy(), reward, True, False, self._info() | outcome

    def render(self) -> Any:
        if self.render_mode == "ansi":
            return " ".join([*self.scoreboard.name(self.chosen).split(), *"?" * (self.space.cells - len(self.chosen))])
        if self.render_mode == "rgb_array":
            return draw_architecture([self.space.choices[choice] for choice in self.chosen], self.space.cells)
        return None

    def sibling(self) -> Self:
        """An env with episodes of its own and a scalar reward, which shares this one's budget and scores."""
        sibling = copy.copy(self)
        sibling._vector_reward, sibling._np_random = False, None
        sibling._begin()
        return sibling

    def _begin(self) -> None:
        self.chosen: list[int] = []
        self._observation = np.zeros(self.observation_space.shape or (), np.float32)
        self._observation[0] = 1
        self._show_front()

    def _show_front(self) -> None:
        if self._observe_front:
            self._observation[-FRONT_MARKS - 1 :] = self._front.summary()

    def _info(self) -> dict[str, Any]:
        return {"evaluated": False, "action_mask": self.action_masks().view(np.int8)}

    def _conclude(self) -> tuple[Any, dict[str, Any]]:
        [candidate] = self.scoreboard.score([self.chosen])
        if candidate is None:
            status = "budget spent" if self.space.allows(self.chosen) else "too costly"
            candidate = paid_for = self.scoreboard.unscored(self.chosen)
            if status == "budget spent":  # paying the lowest would teach an agent that runs on to shun what is new
                paid_for = candidate._replace(psnr=self._estimate(tuple(self.chosen)))
        else:
            status = "failed" if candidate.error else "scored" if candidate.fidelity == 1 else "stopped early"
            paid_for = candidate
        return self._pay(paid_for), {
            "evaluated": candidate.psnr is not None,
            "status": status,
            "architecture": candidate.architecture,
            "psnr": math.nan if candidate.psnr is None else candidate.psnr,
            "mult_adds": candidate.mult_adds,
            "parameters": candidate.parameters,
            **({} if candidate.latency is None else {"latency": candidate.latency}),
        }

    def _pay(self, candidate: Candidate) -> Any:
        if candidate.psnr is None:
            return self.reward_space.low.copy() if self._vector_reward else LOWEST_REWARD
        if self.reward == "hypervolume":
            return self._front.claim(candidate)
        function = self.reward if callable(self.reward) else mse_reward
        reward = float(function(candidate.psnr, self.scoreboard.evaluator.baseline or USUAL_PSNR))
        return self._reward_vector(reward, candidate) if self._vector_reward else reward

    def _reward_vector(self, reward: float, candidate: Candidate) -> np.ndarray:
        seconds = min(candidate.latency or SLOWEST_LATENCY, SLOWEST_LATENCY)
        costs = {"mult_adds": candidate.mult_adds / 1e9, "parameters": candidate.parameters / 1e6, "latency": seconds}
        return np.array([reward, *(-costs[name] for name in self.scoreboard.costs)], np.float32)


def score_together(envs: Sequence[SRSearchEnv], actions: Sequence[int]) -> None:
    """Call before stepping siblings: the episodes that are about to end are then trained side by side."""
    ending = [(*env.chosen, int(action)) for env, action in zip(envs, actions, strict=True)]
    envs[0].scoreboard.score(genome for genome in ending if len(genome) == envs[0].space.cells)
