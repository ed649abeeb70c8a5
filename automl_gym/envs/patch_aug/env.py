"""The PettingZoo view of the batched core."""

import operator
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec
from torch import nn

from .core import BatchedEnv
from .viewer import draw, show


class PatchAugEnv(ParallelEnv):
    """Every patch of a mini-batch picks an augmentation, and a classifier takes one optimiser step on the result.

    Agents: `patch_<i>`, with i = image * N + patch and patches counted row by row. An image's N patches are a team.
    Actions: `Discrete(15)`, an index into `env.ops`.
    Observations: a flat `Box` of the patch's features, then its image's. `state()` is every image's features.
    Rewards: the team's, from its image's loss before and after the augmentation.
    Start: `reset()` shows the current batch. It uses up no data and touches no weights, whatever its seed.
    End: an episode is `episode_length` batches and ends `terminated`. After `epochs` the env is `finished`, and
    further steps train nothing.

    Args:
        data: "digits", a folder, a torch Dataset, or (uint8 images [n, H, W, C], integer labels).
        test_data: the same kinds. A folder brings its own.
        model: a name, or a module from standardised images to logits. It is trained in place.
        render_mode: None, "rgb_array" or "human".
        reward: a name in `REWARDS`, or a function from a `Feedback` to rewards [B].
        features: "target", "pixels", a pretrained timm name such as "resnet18", or a module that encodes crops.
        operations: the actions, by name. By default the paper's fifteen.
        optimizer: "auto", "sgd", "adamw", an optimiser over the model's parameters, or a function from them to one.
        scheduler: one that is stepped after each batch, or a function from (optimiser, total steps) to one.
        loss: from logits and label weights, both [B, classes], to losses [B].
        seed: decides the first weights of a named model, the batches and every draw.
        device: by default where the model is, or for a named one a GPU if there is one.
        distributed: train with DistributedDataParallel in the process group that is already set up.
        Any field of `EnvSettings`, such as grid, batch_size and epochs.
    """

    metadata = {"name": "patch_aug_v0", "render_modes": ["human", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, *sources: Any, render_mode: str | None = None, **options: Any) -> None:
        if render_mode not in (None, "human", "rgb_array"):
            raise ValueError(f"render_mode must be None, 'rgb_array' or 'human', got {render_mode!r}")
        self._view(BatchedEnv(*sources, **options), render_mode)

    def _view(self, batched: BatchedEnv, render_mode: str | None) -> None:
        self.batched, self.render_mode = batched, render_mode
        self.possible_agents = [f"patch_{index}" for index in range(batched.batch_size * batched.patches)]
        self.agents: list[str] = []
        self._teams = {agent: index // batched.patches for index, agent in enumerate(self.possible_agents)}
        self._observation_space = Box(-np.inf, np.inf, (2 * batched.feature_size,), np.float32)
        self._action_space = Discrete(len(batched.ops), seed=batched.seed)
        self.observation_spaces = dict.fromkeys(self.possible_agents, self._observation_space)
        self.action_spaces = dict.fromkeys(self.possible_agents, self._action_space)
        self.state_space = Box(-np.inf, np.inf, (batched.batch_size, batched.feature_size), np.float32)

    def observation_space(self, agent: str) -> Box:
        return self._observation_space

    def action_space(self, agent: str) -> Discrete:
        """One object for all agents, so that their samples come from one stream and differ."""
        return self._action_space

    def team(self, agent: str) -> list[str]:
        """The agents of the same image, this one included."""
        first = self._teams[agent] * self.batched.patches
        return self.possible_agents[first : first + self.batched.patches]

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

    def evaluate(self) -> dict[str, float]:
        """`accuracy`, from 0 to 1, and mean `loss` on the test set."""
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
        joint = [self._checked_action(agent, actions[agent]) for agent in self.agents]
        return np.array(joint).reshape(self.batched.batch_size, -1)

    def _checked_action(self, agent: str, action: Any) -> int:
        try:
            if 0 <= (index := operator.index(action)) < len(self.batched.operations):
                return index
        except TypeError:
            pass
        raise ValueError(f"actions[{agent!r}] must be an integer from 0 to {len(self.ops) - 1}, got {action!r}")


def aec_env(**options: Any) -> AECEnv:
    """The same env under PettingZoo's turn-based interface."""
    return parallel_to_aec(PatchAugEnv(**options))
