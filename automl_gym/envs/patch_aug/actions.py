"""What an agent may choose, and what a choice means. No other module counts actions."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, Space
from torch import Tensor
from torch.nn.functional import one_hot

from automl_gym.runs import to_device

GRADES = 3


class Actions(abc.ABC):
    """One agent's actions over the operations `ops`. Tensors of them have any leading axes, usually [B, agents]."""

    kind: ClassVar[str]
    discrete: ClassVar[bool] = True
    always_applied: ClassVar[bool] = True  # else the env tosses a coin for each choice

    def __init__(self, ops: Sequence[str]) -> None:
        self.ops = tuple(ops)

    @property
    @abc.abstractmethod
    def size(self) -> int:
        """The number of discrete actions, or of the numbers in a continuous one."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one agent's action."""
        return () if self.discrete else (self.size,)

    def space(self, seed: int | None = None) -> Space:
        return Discrete(self.size, seed=seed)

    def sample(self, shape: tuple[int, ...], generator: np.random.Generator) -> Tensor:
        """Uniform over the space, on the CPU."""
        return torch.from_numpy(generator.integers(self.size, size=shape))

    @abc.abstractmethod
    def operations(self, actions: Tensor) -> Tensor:
        """Each action's index into `ops`, or -1 for none."""

    def strengths(self, actions: Tensor, seed: int) -> Tensor | None:
        """Each action's place in the range of magnitudes, from 0 to 1. None leaves it to the kernel's draw."""
        return None

    def checked(self, actions: Any) -> Tensor:
        actions, lowest_allowed = torch.as_tensor(actions), 0 if self.always_applied else -1
        if actions.is_floating_point() or actions.dtype == torch.bool:
            raise TypeError(f"actions must be integers, got {actions.dtype}")
        lowest, highest = torch.stack(actions.aminmax()).tolist()
        if lowest < lowest_allowed or highest >= self.size:
            raise ValueError(f"actions must be from {lowest_allowed} to {self.size - 1}; got {lowest} to {highest}")
        return actions.long()


class PaperActions(Actions):
    """An index into `ops`. The env draws whether it is applied, and how strongly. In a batch, -1 is none."""

    kind, always_applied = "paper", False

    @property
    def size(self) -> int:
        return len(self.ops)

    def operations(self, actions: Tensor) -> Tensor:
        return actions


class GradedActions(Actions):
    """0 is none, and `1 + 3 k + s` is operation k in the s-th third of the magnitudes."""

    kind = "graded"

    @property
    def size(self) -> int:
        return 1 + GRADES * len(self.ops)

    def encode(self, operation: str, grade: int) -> int:
        return 1 + GRADES * self.ops.index(operation) + grade

    def operations(self, actions: Tensor) -> Tensor:
        return (actions - 1).div(GRADES, rounding_mode="floor")

    def strengths(self, actions: Tensor, seed: int) -> Tensor:
        within = torch.from_numpy(np.random.default_rng(seed).random(actions.shape, np.float32))
        return ((actions - 1) % GRADES + to_device(within, actions.device)) / GRADES


class ContinuousActions(Actions):
    """Numbers from 0 to 1: a score for none and for each operation, of which the highest wins, then the magnitude."""

    kind, discrete = "continuous", False

    @property
    def size(self) -> int:
        return len(self.ops) + 2

    def space(self, seed: int | None = None) -> Space:
        return Box(0, 1, self.shape, np.float32, seed=seed)

    def sample(self, shape: tuple[int, ...], generator: np.random.Generator) -> Tensor:
        return torch.from_numpy(generator.random((*shape, self.size), np.float32))

    def encode(self, operations: Tensor, magnitudes: Tensor) -> Tensor:
        """The actions that apply `operations`, which are indices into `ops` or -1, at `magnitudes`."""
        return torch.cat([one_hot(operations + 1, self.size - 1).float(), magnitudes[..., None]], -1)

    def operations(self, actions: Tensor) -> Tensor:
        return actions[..., :-1].argmax(-1) - 1

    def strengths(self, actions: Tensor, seed: int) -> Tensor:
        return actions[..., -1]

    def checked(self, actions: Any) -> Tensor:
        actions = torch.as_tensor(actions).detach().float()
        lowest, highest = torch.stack(actions.aminmax()).tolist()
        if not 0 <= lowest <= highest <= 1:
            raise ValueError(f"actions must be from 0 to 1; got {lowest} to {highest}")
        return actions


ACTIONS = {each.kind: each for each in (PaperActions, GradedActions, ContinuousActions)}
