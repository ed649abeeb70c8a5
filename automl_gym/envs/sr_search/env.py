"""SRSearchEnv: an episode spells out one architecture, and its last step trains it."""

import copy
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces

from automl_gym.envs.sr_search.budget import DEFAULT_BUDGET
from automl_gym.envs.sr_search.candidate import Candidate
from automl_gym.envs.sr_search.judge import Evaluator
from automl_gym.envs.sr_search.reward import HIGHEST_REWARD, LOWEST_REWARD, USUAL_PSNR, mse_reward
from automl_gym.envs.sr_search.scoreboard import Scoreboard
from automl_gym.envs.sr_search.viewer import draw_architecture
from automl_gym.runs import Executor, resolve_device
from automl_gym.sr.cells import CELLS, Cell
from automl_gym.sr.evaluator import TrainingEvaluator
from automl_gym.sr.recipes import BUILT_IN, Recipe, choose_recipe
from automl_gym.sr.space import Space
from automl_gym.sr.table import Table

SLOWEST_LATENCY = 100.0


class SRSearchEnv(gymnasium.Env[np.ndarray, Any]):
    """Search for a super-resolution network, a cell per step. docs/sr-search-env.md is the full manual.

    Actions: `Discrete(192)`, an index into `env.space.choices`; `action_masks()` tells which fit the cost limits.
    Observations: a `Box` with the position, one-hot, and then the features of each cell chosen so far.
    Rewards: 0 until the last step, then `reward(psnr, reference_psnr)`; the lowest if there is no score.
    Episode end: `terminated` after `cells` steps. Budget and scores carry on from episode to episode.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        *,
        cells: int | None = None,
        choices: Sequence[Cell | str] | None = None,
        scale: int | None = None,
        budget: int = DEFAULT_BUDGET,
        evaluator: str | Path | Evaluator = "live",
        data: str | Path = BUILT_IN,
        recipe: str | Recipe = "fast",
        steps: int | None = None,
        max_mult_adds: float | None = None,
        max_parameters: float | None = None,
        min_psnr: float | None = None,
        latency: bool = False,
        reward: Callable[[float, float], float] = mse_reward,
        vector_reward: bool = False,
        cache: str | Path | None = None,
        executor: Executor | None = None,
        device: str = "auto",
        seed: int = 0,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'ansi', 'rgb_array' or None, not {render_mode!r}")
        if executor is None:
            resolve_device(device)
        found = _find_evaluator(evaluator)
        self.space = Space(
            **_shape(found, cells, choices, scale), max_mult_adds=max_mult_adds, max_parameters=max_parameters
        )
        if found is None:
            recipe = choose_recipe(recipe, steps=steps)
            found = TrainingEvaluator(data=data, recipe=recipe, scale=self.space.scale, seed=seed, device=device)
        self.scoreboard = Scoreboard(
            self.space,
            found,
            budget=budget,
            min_psnr=min_psnr,
            latency_device=device if latency else None,
            cache=cache,
            executor=executor,
        )
        self.render_mode, self._reward, self._vector_reward = render_mode, reward, vector_reward
        self._reference_psnr = getattr(found, "baseline", USUAL_PSNR)
        self._features = np.array([cell.features for cell in self.space.choices], np.float32)
        size = self.space.cells + 1 + self.space.cells * self._features.shape[1]
        self.observation_space = spaces.Box(0.0, 1.0, (size,), np.float32)
        self.action_space = spaces.Discrete(len(self.space.choices))
        if vector_reward:
            low = _reward_vector(LOWEST_REWARD, *self.space.dearest, SLOWEST_LATENCY if latency else None)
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

    def _info(self) -> dict[str, Any]:
        return {"evaluated": False, "action_mask": self.action_masks().view(np.int8)}

    def _conclude(self) -> tuple[Any, dict[str, Any]]:
        [candidate] = self.scoreboard.score([self.chosen])
        if candidate is None:
            status = "budget spent" if self.space.allows(self.chosen) else "too costly"
            candidate = Candidate(self.scoreboard.name(self.chosen), *self.space.cost(self.chosen))
        else:
            status = "scored" if candidate.error is None else "failed"
        architecture, mult_adds, parameters, psnr, latency, *_ = candidate
        reward: Any
        if psnr is None:
            reward = self.reward_space.low.copy() if self._vector_reward else LOWEST_REWARD
        else:
            reward = float(self._reward(psnr, self._reference_psnr))
            reward = _reward_vector(reward, mult_adds, parameters, latency) if self._vector_reward else reward
        return reward, {
            "evaluated": psnr is not None,
            "status": status,
            "architecture": architecture,
            "psnr": math.nan if psnr is None else psnr,
            "mult_adds": mult_adds,
            "parameters": parameters,
            **({} if latency is None else {"latency": latency}),
        }


def score_together(envs: Sequence[SRSearchEnv], actions: Sequence[int]) -> None:
    """Call before stepping siblings: the episodes that are about to end are then trained side by side."""
    ending = [(*env.chosen, int(action)) for env, action in zip(envs, actions, strict=True)]
    envs[0].scoreboard.score(genome for genome in ending if len(genome) == envs[0].space.cells)


def _reward_vector(reward: float, mult_adds: int, parameters: int, latency: float | None) -> np.ndarray:
    costs = [mult_adds / 1e9, parameters / 1e6, *([] if latency is None else [min(latency, SLOWEST_LATENCY)])]
    return np.array([reward, *(-cost for cost in costs)], np.float32)


def _find_evaluator(evaluator: str | Path | Evaluator) -> Evaluator | None:
    """None stands for live training."""
    if callable(evaluator):
        return evaluator
    if evaluator == "live":
        return None
    if evaluator == "table":
        return Table.load()
    if str(evaluator).endswith(".json"):
        return Table.load(evaluator)
    raise ValueError(f"evaluator must be 'live', 'table', a table's .json file or a function, not {evaluator!r}")


def _shape(
    evaluator: Evaluator | None, cells: int | None, choices: Sequence[Cell | str] | None, scale: int | None
) -> dict[str, Any]:
    """The space's cells, choices and scale: what the evaluator dictates, else what was asked, else the paper's."""
    parsed = None if choices is None else tuple(Cell.parse(str(choice)) for choice in choices)
    asked = {"cells": cells, "choices": parsed, "scale": scale}
    given = {name: value for name, value in asked.items() if value is not None}
    fixed: dict[str, Any] = {}
    if isinstance(evaluator, Table):
        fixed = {name: getattr(evaluator, name) for name in asked}
    elif isinstance(evaluator, TrainingEvaluator):
        fixed = {"scale": evaluator.photos.scale}
    for name in sorted(fixed.keys() & given.keys()):
        if fixed[name] != given[name]:
            raise ValueError(f"this evaluator has its own {name}, which differs from the one given: leave {name} out")
    return {"choices": CELLS, **given, **fixed}
