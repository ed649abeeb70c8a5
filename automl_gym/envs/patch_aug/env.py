"""The PettingZoo view of the batched core."""

import difflib
import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, cast

import numpy as np
import torch
from gymnasium.spaces import Box, Space
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec
from torch import nn

from automl_gym.augment import OPERATIONS, Magnitude, Operations

from .core import BatchedEnv
from .frozen import FrozenEnv
from .parts import Part
from .rewards import Reward
from .settings import EnvSettings
from .target import Loss, cross_entropy
from .viewer import draw, show


def suggesting_keywords[Init: Callable[..., None]](init: Init) -> Init:
    """An unknown keyword is answered with the nearest known one."""
    known = list(inspect.signature(init).parameters)

    @functools.wraps(init)
    def checked(*arguments: Any, **keywords: Any) -> None:
        for name in keywords.keys() - known:
            hint = "".join(f". Did you mean {close!r}?" for close in difflib.get_close_matches(name, known, n=1))
            raise TypeError(f"PatchAugEnv has no option {name!r}{hint}")
        init(*arguments, **keywords)

    return cast(Init, checked)


class PatchAugEnv(ParallelEnv):
    """Every patch of a mini-batch picks an augmentation, and a classifier takes one optimiser step on the result.

    Agents: `patch_<i>`, with i = image * N + patch and patches counted row by row, and with `whole_image` also
    `image_<i>`. An image's agents are a team.
    Actions: by default `Discrete(15)`, an index into `env.ops`; see `actions`.
    Observations: a flat `Box` of the agent's features, then its image's. `state()` is every image's features.
    Rewards: the team's, after the last of the `rounds` on a batch.
    Start: `reset()` shows the current batch. It uses up no data and touches no weights, whatever its seed.
    End: an episode is `episode_length` batches and ends `terminated`. After `epochs` the env is `finished`, and
    further steps train nothing.

    Args:
        data: "digits", a folder, a torch Dataset, (uint8 images [n, H, W, C], labels), or what else `load_data` takes.
        test_data: the same kinds. A folder brings its own.
        model: a name, or a module from standardised images to logits. It is trained in place.
        held_out: the same kinds: labelled pictures that a reward may look at. By default a folder's `val/`.
        operations: what actions apply: built-in names and functions, in a list or by name. By default the paper's 15.
        scheduler: one that is stepped after each batch, or a function from (optimiser, total steps) to one.
        loss: from logits and label weights, both [B, classes], to losses [B].
        seed: decides the first weights of a named model, the batches and every draw.
        device: by default where the model is, or for a named one a GPU if there is one.
        distributed: train with DistributedDataParallel in the process group that is already set up.
        render_mode: None, "rgb_array" or "human".
        features: "target", "pixels", "none", a pretrained timm name such as "resnet18", or a module that encodes crops.
        observe: further parts of the observation: names in `PARTS`, and functions of a `Scene`.
        reward: a name in `REWARDS`, or a function of a `Feedback` that gives [B] or [B, agents]. An object may also
            have `setup(env)`, `after_step()`, `state_dict()`, `load_state_dict(state)` and `max_divergence`.
        optimizer: "auto", "muon", "sgd", "adamw", an optimiser over the model's parameters, or a function that makes
            one from them.

    `EnvSettings` describes the other arguments, which are plain values.
    """

    metadata = {"name": "patch_aug_v0", "render_modes": ["human", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    @suggesting_keywords
    def __init__(
        self,
        data: Any = "digits",
        test_data: Any = None,
        model: str | nn.Module = "small",
        *,
        held_out: Any = None,
        operations: Operations = OPERATIONS,
        scheduler: Any = None,
        loss: Loss = cross_entropy,
        seed: int = 0,
        device: str | torch.device | None = None,
        distributed: bool = False,
        render_mode: str | None = None,
        grid: int | tuple[int, int] = EnvSettings.grid,
        batch_size: int = EnvSettings.batch_size,
        epochs: int = EnvSettings.epochs,
        actions: str = EnvSettings.actions,
        whole_image: bool = EnvSettings.whole_image,
        rounds: int = EnvSettings.rounds,
        episode_length: int = EnvSettings.episode_length,
        magnitude: Magnitude = EnvSettings.magnitude,
        magnitude_schedule: str = EnvSettings.magnitude_schedule,
        probability: float | None = EnvSettings.probability,
        features: str | nn.Module = EnvSettings.features,
        feature_layer: str | None = EnvSettings.feature_layer,
        observe: Sequence[str | Part] = EnvSettings.observe,
        reward: str | Reward | type = EnvSettings.reward,
        reward_mode: str = EnvSettings.reward_mode,
        credit: str = EnvSettings.credit,
        withhold: float = EnvSettings.withhold,
        log_reward: bool = EnvSettings.log_reward,
        crop: str = EnvSettings.crop,
        pad: int | None = EnvSettings.pad,
        padding: str = EnvSettings.padding,
        flip: bool | None = EnvSettings.flip,
        balance: bool = EnvSettings.balance,
        pretrained: bool = EnvSettings.pretrained,
        optimizer: Any = EnvSettings.optimizer,
        learning_rate: float | None = EnvSettings.learning_rate,
        weight_decay: float | None = EnvSettings.weight_decay,
        warmup: float = EnvSettings.warmup,
        label_smoothing: float | None = EnvSettings.label_smoothing,
        refresh_statistics: bool | None = EnvSettings.refresh_statistics,
        precision: str = EnvSettings.precision,
        per_class: int | None = EnvSettings.per_class,
        image_size: int | tuple[int, int] | None = EnvSettings.image_size,
        resize: str = EnvSettings.resize,
        test_crop: float = EnvSettings.test_crop,
        white_level: int | None = EnvSettings.white_level,
        layout: str = EnvSettings.layout,
        validation: bool = EnvSettings.validation,
        train_on_held_out: bool = EnvSettings.train_on_held_out,
        allow_overlap: bool = EnvSettings.allow_overlap,
    ) -> None:
        options = {name: value for name, value in locals().items() if name not in ("self", "render_mode")}
        if render_mode not in (None, "human", "rgb_array"):
            raise ValueError(f"render_mode must be None, 'rgb_array' or 'human', got {render_mode!r}")
        self._view(BatchedEnv(**options), render_mode)

    def _view(self, batched: BatchedEnv, render_mode: str | None) -> None:
        self.batched, self.render_mode = batched, render_mode
        self.possible_agents = [name for image in range(batched.batch_size) for name in self._team_of(image)]
        self.agents: list[str] = []
        self._teams = {agent: index // batched.team_size for index, agent in enumerate(self.possible_agents)}
        self._observation_space = Box(-np.inf, np.inf, (2 * batched.feature_size,), np.float32)
        self._action_space = batched.actions.space(batched.seed)
        self.observation_spaces = dict.fromkeys(self.possible_agents, self._observation_space)
        self.action_spaces = dict.fromkeys(self.possible_agents, self._action_space)
        self.state_space = Box(-np.inf, np.inf, (batched.batch_size, batched.feature_size), np.float32)

    def observation_space(self, agent: str) -> Box:
        return self._observation_space

    def action_space(self, agent: str) -> Space:
        """One object for all agents, so that their samples come from one stream and differ."""
        return self._action_space

    def team(self, agent: str) -> list[str]:
        """The agents of the same image, this one included."""
        return self._team_of(self._teams[agent])

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        """`seed` seeds only the action space: libraries reset at will, and that must not change the training."""
        if seed is not None:
            self._action_space.seed(seed)
        self.agents = list(self.possible_agents)
        return self._observations(), self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        step = self.batched.step(self._joint_action(actions))
        agents = self.possible_agents
        self.agents = [] if step.terminated else self.agents
        if self.render_mode == "human":
            self.render()
        rewards = dict(zip(agents, step.patch_rewards.flatten().tolist(), strict=True))
        terminations, truncations = dict.fromkeys(agents, step.terminated), dict.fromkeys(agents, False)
        return self._observations(), rewards, terminations, truncations, self._infos()

    def state(self) -> np.ndarray:
        """[B, D]: the features of every image of the current batch."""
        return self.batched.observe().image.numpy(force=True).copy()

    def render(self) -> np.ndarray | None:
        """The last step's first images, each above its augmented self with the operations written on the patches."""
        if self.render_mode is None:
            raise ValueError("render() needs PatchAugEnv(render_mode='rgb_array') or 'human'")
        if self.render_mode == "rgb_array":
            return draw(self.batched)
        show(draw(self.batched))
        return None

    @property
    def model(self) -> nn.Module:
        return self.batched.model

    @property
    def ops(self) -> tuple[str, ...]:
        return self.batched.ops

    @property
    def finished(self) -> bool:
        return self.batched.finished

    def evaluate(self) -> dict[str, Any]:
        """`accuracy`, from 0 to 1, mean `loss`, `balanced_accuracy` and the scores by class, on the test set."""
        return self.batched.evaluate()

    def frozen(self) -> AbstractContextManager[None]:
        """Steps inside train nothing and use up no data."""
        return self.batched.frozen()

    def restart(self, seed: int | None = None) -> None:
        """Starts the training over from the first weights."""
        self.batched.restart(seed)

    def state_dict(self) -> dict[str, Any]:
        return self.batched.state_dict() | {"action_space": self._action_space.np_random.bit_generator.state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.batched.load_state_dict(state)
        self._action_space.np_random.bit_generator.state = state["action_space"]

    def fork(self) -> Self:
        """An independent copy of the training as it stands, with its own model."""
        twin = object.__new__(type(self))
        twin._view(self.batched.fork(), self.render_mode)
        twin.agents = list(self.agents)
        twin._action_space.np_random.bit_generator.state = self._action_space.np_random.bit_generator.state
        return twin

    def frozen_view(self) -> Self:
        """An env for evaluation beside this one: it sees the same classifier as it trains, and trains nothing."""
        twin = object.__new__(type(self))
        twin._view(FrozenEnv(self.batched), self.render_mode)
        return twin

    def _team_of(self, image: int) -> list[str]:
        patches = self.batched.patches
        names = [f"patch_{image * patches + patch}" for patch in range(patches)]
        return [*names, f"image_{image}"] if self.batched.game.whole_image else names

    def _observations(self) -> dict[str, np.ndarray]:
        seen = self.batched.observe()
        return dict(zip(self.possible_agents, seen.flat().numpy(force=True), strict=True))

    def _infos(self) -> dict[str, dict[str, int]]:
        return {agent: {"team": team} for agent, team in self._teams.items()}

    def _joint_action(self, actions: Mapping[str, Any]) -> np.ndarray:
        if not self.agents:
            raise RuntimeError("no episode is under way: call reset() before step()")
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must be a dict by agent, got {type(actions).__name__}. env.batched takes arrays")
        if actions.keys() != self._teams.keys():
            missing = [agent for agent in self.agents if agent not in actions]
            problem = (
                f"{missing[0]} is missing" if missing else f"{min(map(repr, actions.keys() - self._teams))} is none"
            )
            raise ValueError(f"actions must have one entry for each of the {len(self.agents)} agents, but {problem}")
        spec = self.batched.actions
        check, size = _checked_index if spec.discrete else _checked_numbers, spec.size
        joint = [check(agent, actions[agent], size) for agent in self.agents]
        return np.array(joint).reshape(self.batched.batch_size, -1, *spec.shape)


def _checked_index(agent: str, action: Any, size: int) -> Any:
    try:
        if 0 <= (index := operator.index(action)) < size:
            return index
    except TypeError:
        pass
    raise ValueError(f"actions[{agent!r}] must be an integer from 0 to {size - 1}, got {action!r}")


def _checked_numbers(agent: str, action: Any, size: int) -> Any:
    """Their range is checked for the whole batch at once."""
    if np.shape(action) != (size,):
        raise ValueError(f"actions[{agent!r}] must be {size} numbers from 0 to 1, got {action!r}")
    return action


def aec_env(**options: Any) -> AECEnv:
    """The same env under PettingZoo's turn-based interface."""
    return parallel_to_aec(PatchAugEnv(**options))
