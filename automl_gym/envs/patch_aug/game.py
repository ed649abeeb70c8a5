"""The rules by which a team's actions change its image. The env and the batch transform play by the same ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from automl_gym.augment import (
    OPERATIONS,
    Augmented,
    Magnitude,
    Operations,
    augment_patches,
    check_strength,
    find_operations,
    mixed_shares,
)
from automl_gym.augment.operations import BUILT_IN

from .actions import ACTIONS, Actions


class Move(NamedTuple):
    """What some of each team's agents did in one round: the whole-image agent, or all the patches."""

    agents: slice  # their columns in arrays of [B, agents]
    before: Augmented
    after: Augmented
    label_shares: Callable[[], Tensor]  # [B, rows, columns]: how much of the label each gave to the partner


@dataclass(frozen=True, kw_only=True)
class Game:
    """`EnvSettings` describes the fields."""

    grid: tuple[int, int]
    action_kind: str = "paper"
    whole_image: bool = False
    rounds: int = 1
    magnitude: Magnitude = None
    probability: float | None = None
    operations: Operations = tuple(OPERATIONS)

    def __post_init__(self) -> None:
        check_strength(self.magnitude, self.probability)
        found = find_operations(self.operations)
        built_in = all(BUILT_IN.get(name) is operation for name, operation in found.items())
        object.__setattr__(self, "operations", tuple(found) if built_in else found)  # names can be pickled and saved
        object.__setattr__(self, "grid", tuple(self.grid))

    @cached_property
    def actions(self) -> Actions:
        return ACTIONS[self.action_kind](list(self.operations))  # type: ignore[arg-type]

    @property
    def patches(self) -> int:
        return math.prod(self.grid)

    @property
    def team_size(self) -> int:
        """The patches, row by row, and then the whole-image agent if there is one."""
        return self.patches + self.whole_image

    def magnitudes(self, scale: float = 1.0) -> tuple[float, float]:
        """The range that magnitudes lie in, at `scale` of its full strength."""
        low, high, _ = check_strength(self.magnitude, None)
        return low * scale, high * scale

    def play(self, pictures: Augmented, actions: Tensor, seed: int, round: int = 0, scale: float = 1.0) -> list[Move]:
        """One round of `actions` [B, agents] on `pictures`. The last move's `after` is the result."""
        seed += 2 * round
        ops, strengths = self.actions.operations(actions), self.actions.strengths(actions, seed)
        (low, high), probability = self.magnitudes(scale), 1 if self.actions.always_applied else self.probability
        turns = [(slice(self.patches, None), (1, 1), seed + 1)] if self.whole_image else []
        moves = []
        for agents, grid, draws in [*turns, (slice(self.patches), self.grid, seed)]:
            images, chosen = pictures.images, ops[:, agents].unflatten(1, grid)
            magnitude = (
                (low, high) if strengths is None else (low + (high - low) * strengths[:, agents]).view_as(chosen)
            )
            how = (magnitude, probability, draws)
            after = augment_patches(images, chosen, pictures.labels, *how, operations=self.operations)
            label_shares = partial(mixed_shares, images, chosen, *how, operations=self.operations)
            moves.append(Move(agents, pictures, after, label_shares))
            pictures = after
        return moves

    def outcome(self, moves: Sequence[Move]) -> Augmented:
        """The pictures after `moves`. `applied` [B, agents] has the last operation of each that was applied, or -1."""
        applied = [move.after.applied.flatten(1) for move in moves]
        if self.whole_image:
            applied = [
                torch.cat([patches, whole], 1) for whole, patches in zip(applied[::2], applied[1::2], strict=True)
            ]
        latest = applied[0]
        for later in applied[1:]:
            latest = torch.where(later >= 0, later, latest)
        return moves[-1].after._replace(applied=latest)

    def describe(self) -> dict[str, Any]:
        """Code is never stored, so operations of the user's own leave only their names."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        return plain | {"operations": list(self.operations), "own_operations": isinstance(self.operations, dict)}
