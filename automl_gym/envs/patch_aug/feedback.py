"""What a reward is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True, eq=False)
class Feedback:
    """One batch before and after the agents acted, and the classifier as it is before its step on that batch.

    Logits and losses are worked out when they are first read, so a reward pays only for those that it uses.
    """

    images: Tensor
    """uint8 [B, C, H, W], before the agents acted."""
    labels: Tensor
    """Weights [B, classes]."""
    augmented_images: Tensor
    """uint8 [B, C, H, W]. Under `credit="patch"`, the same levels as floats that record their gradient."""
    augmented_labels: Tensor
    """Weights [B, classes], of which mixup and cutmix move a share to the image's partner."""
    actions: Any
    """[B, agents], as they were given in the last round. None under a policy that does not act by patch."""
    applied: Any
    """[B, agents]: the operation that each agent last had applied, or -1 if none was."""
    step: int
    """The classifier's steps so far."""
    progress: float
    """Those steps, as a share of all."""
    seed: int
    """For random draws that should repeat. It changes with each batch."""
    classify: Callable[..., Tensor]
    """`classify(images, mode=..., weights=...)` gives logits and changes nothing. `mode` is "train" or "eval", by
    default the env's `reward_mode`. `weights` stand in for the model's parameters of the same names."""
    loss: Callable[[Tensor, Tensor], Tensor]
    """The training's own loss, with its label smoothing: [B] from logits and labels."""
    label_entropy: Callable[[Tensor], Tensor]
    """[B] from labels: the least cross-entropy that any classifier can have on them, after the smoothing."""
    _clean: Callable[[], Tensor] = field(repr=False)
    _augmented: Callable[[], Tensor] = field(repr=False)

    @cached_property
    def clean_logits(self) -> Tensor:
        """[B, classes]."""
        return self._clean()

    @cached_property
    def augmented_logits(self) -> Tensor:
        """[B, classes], from the same weights and in the same mode as `clean_logits`."""
        return self._augmented()

    @cached_property
    def clean_loss(self) -> Tensor:
        """[B]."""
        return self.loss(self.clean_logits, self.labels)

    @cached_property
    def augmented_loss(self) -> Tensor:
        """[B]."""
        return self.loss(self.augmented_logits, self.augmented_labels)

    @cached_property
    def touched(self) -> Tensor:
        """bool [B]: whether anything was done to the image."""
        if self.applied is not None:
            return (self.applied >= 0).any(1)
        return torch.any(self.augmented_images != self.images, (1, 2, 3))
