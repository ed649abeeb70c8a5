"""`credit="patch"`: a team's reward divided among its agents, from one call of the reward."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from automl_gym.augment.grid import blocks

from .feedback import Feedback
from .game import Move
from .rewards import Reward, checked_rewards


@dataclass(frozen=True, kw_only=True, eq=False)
class DifferentiableFeedback(Feedback):
    """Its augmented images and labels record their gradient. The loss reuses a backward pass that is made anyway."""

    pixel_gradient: Tensor  # of each image's loss by its pixels

    @cached_property
    def augmented_logits(self) -> Tensor:
        return self.classify(self.augmented_images)

    @cached_property
    def augmented_loss(self) -> Tensor:
        slope = (self.augmented_images * self.pixel_gradient).sum((1, 2, 3))
        return self.loss(self._augmented(), self.augmented_labels) + (slope - slope.detach())


def credited_rewards(
    reward: Reward, feedback: Feedback, pixel_gradient: Tensor, moves: Sequence[Move]
) -> tuple[Tensor, Tensor]:
    """The teams' rewards [B], and the agents' [B, agents], which add up to them.

    An agent gets the change that it made to the pixels and the label, times the reward's gradient by those. What the
    gradient does not explain, such as a term that counts operations, is shared equally by the agents that acted.
    """
    pixels, labels = (
        feedback.augmented_images.float().requires_grad_(),
        feedback.augmented_labels.clone().requires_grad_(),
    )
    fields = {field.name: getattr(feedback, field.name) for field in dataclasses.fields(Feedback)}
    fields |= {"augmented_images": pixels, "augmented_labels": labels, "pixel_gradient": pixel_gradient}
    with torch.enable_grad():
        rewards = checked_rewards(reward(DifferentiableFeedback(**fields)), pixels, feedback.applied.shape[1])
        total = rewards.sum()
    if rewards.ndim == 2:  # the reward has divided itself
        return rewards.detach().mean(1), rewards.detach()
    shares = torch.zeros_like(feedback.applied, dtype=torch.float32)
    if total.requires_grad:
        gradients = torch.autograd.grad(total, [pixels, labels], materialize_grads=True)
        for move in moves:
            shares[:, move.agents] += first_order_shares(move, *gradients)
    acted = (feedback.applied >= 0) | ~feedback.touched[:, None]
    unexplained = (rewards.detach() - shares.sum(1)) / acted.sum(1)
    return rewards.detach(), shares + acted * unexplained[:, None]


def first_order_shares(move: Move, by_pixels: Tensor, by_labels: Tensor) -> Tensor:
    """[B, rows * columns]: how much each patch's part in the move changed the reward whose gradients these are."""
    before, after = move.before, move.after
    # An entropy's slope is infinite at a weight of 0.
    by_label = ((after.labels - before.labels) * by_labels).nan_to_num(0, 0, 0).sum(1)
    label_shares = move.label_shares()
    shares = label_shares * (by_label / label_shares.sum((1, 2)).clamp(min=1e-12))[:, None, None]
    by_pixel = (after.images.float() - before.images).mul_(by_pixels).sum(1, keepdim=True)
    for block in blocks(*by_pixel.shape[2:], *shares.shape[1:], shares.device):
        sums = block.cut(by_pixel).sum((1, 2, 3))
        shares[:, block.rows[:, None], block.columns] += sums.view(len(shares), len(block.rows), -1)
    return shares.flatten(1)
