"""A team's reward, from the classifier's losses on its image."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from automl_gym.augment.grid import blocks


class Feedback(NamedTuple):
    """What a reward is worked out from. Both losses come from the same weights, in the same mode."""

    clean_loss: Tensor  # [B]
    augmented_loss: Tensor  # [B]
    images: Tensor  # uint8 [B, C, H, W]
    augmented_images: Tensor
    labels: Tensor  # [B, classes]
    augmented_labels: Tensor
    applied: Tensor  # [B, N]: each patch's operation, -1 where the draw left it alone


Reward = Callable[[Feedback], Tensor]


def paper(feedback: Feedback) -> Tensor:
    """Eq. 1, as printed: it pays for making an image easier."""
    return feedback.clean_loss - feedback.augmented_loss


def adversarial(feedback: Feedback) -> Tensor:
    """What the paper's text describes: it pays for making an image harder."""
    return feedback.augmented_loss - feedback.clean_loss


def excess(feedback: Feedback) -> Tensor:
    """`adversarial`, less what mixing labels adds to the loss without making anything harder."""
    return _avoidable_loss(feedback) - feedback.clean_loss


def learnable(feedback: Feedback) -> Tensor:
    """Pays for moving an image's loss towards ln 2, where the classifier is half sure: neither known nor hopeless.

    So it asks for harder versions of the images that are learnt, and for gentle ones of the rest.
    """
    return _uncertainty(_avoidable_loss(feedback)) - _uncertainty(feedback.clean_loss)


def _avoidable_loss(feedback: Feedback) -> Tensor:
    """No classifier's cross-entropy can go below the entropy of the labels."""
    return feedback.augmented_loss + torch.xlogy(feedback.augmented_labels, feedback.augmented_labels).sum(1)


def _uncertainty(loss: Tensor) -> Tensor:
    """p (1 - p), where p is the probability that this cross-entropy gives the right answer."""
    confidence = loss.clamp(min=0).neg().exp()
    return confidence * (1 - confidence)


REWARDS: dict[str, Reward] = {"learnable": learnable, "paper": paper, "adversarial": adversarial, "excess": excess}
# How far from uniform, in nats, a policy should go under a reward. The paper's rewards are left free, as it has them.
MAX_DIVERGENCE: dict[Reward, float] = {learnable: 0.3, excess: 0.3}


def find_reward(reward: str | Reward) -> Reward:
    if callable(reward):
        return reward
    if reward not in REWARDS:
        raise ValueError(f"reward must be one of {', '.join(REWARDS)} or a function of a Feedback, got {reward!r}")
    return REWARDS[reward]


def team_rewards(reward: Reward, feedback: Feedback) -> Tensor:
    """[B]. An image that no operation touched gets 0, whatever leaks to it through BatchNorm."""
    rewards = torch.as_tensor(reward(feedback), dtype=torch.float32, device=feedback.applied.device)
    if rewards.shape != feedback.clean_loss.shape:
        raise ValueError(f"reward must give one value per image, {len(feedback.images)}; got {list(rewards.shape)}")
    return torch.where((feedback.applied >= 0).any(1), rewards.detach(), 0.0)


def patch_credit(reward: Reward, feedback: Feedback, gradient: Tensor, grid: tuple[int, int]) -> Tensor:
    """[B, N]: the reward, less what it would be without this patch's first-order share of the augmented loss.

    `gradient` is that of the batch's mean loss by the augmented pixels.
    """
    batch, _, height, width = gradient.shape
    change = (feedback.augmented_images.float() - feedback.images).mul_(gradient).sum(1, keepdim=True)
    shares = change.new_empty(batch, *grid)
    for block in blocks(height, width, *grid, change.device):
        sums = block.cut(change).sum((1, 2, 3))
        shares[:, block.rows[:, None], block.columns] = batch * sums.view(batch, len(block.rows), -1)

    def without(share: Tensor) -> Tensor:
        return reward(feedback._replace(augmented_loss=feedback.augmented_loss - share))

    return reward(feedback)[:, None] - torch.vmap(without, 1, 1)(shares.flatten(1))
