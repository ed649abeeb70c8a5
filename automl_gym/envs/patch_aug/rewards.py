"""The built-in rewards, and the way in which the env holds any reward."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .feedback import Feedback
from .held_out import HeldOutReward

Reward = Callable[[Feedback], Any]


def difference(max_divergence: float | None = None) -> Callable[[Reward], Reward]:
    """Marks a difference between an augmented image and its clean self. For an untouched image that is 0, whatever
    leaks to it through BatchNorm. `max_divergence` is how far from uniform, in nats, a policy should go under it.
    """

    def mark(reward: Reward) -> Reward:
        @functools.wraps(reward)
        def marked(feedback: Feedback) -> Tensor:
            return torch.where(feedback.touched, reward(feedback), 0.0)

        marked.max_divergence = max_divergence  # type: ignore[attr-defined]
        return marked

    return mark


@difference()
def paper(feedback: Feedback) -> Tensor:
    """Eq. 1, as printed: it pays for making an image easier."""
    return feedback.clean_loss - feedback.augmented_loss


@difference()
def adversarial(feedback: Feedback) -> Tensor:
    """What the paper's text describes: it pays for making an image harder."""
    return feedback.augmented_loss - feedback.clean_loss


@difference(max_divergence=0.3)
def excess(feedback: Feedback) -> Tensor:
    """`adversarial`, less what mixing labels adds to the loss without making anything harder."""
    clean, augmented = _avoidable_losses(feedback)
    return augmented - clean


@difference(max_divergence=0.3)
def learnable(feedback: Feedback) -> Tensor:
    """Pays for moving an image's loss towards ln 2, where the classifier is half sure: neither known nor hopeless.

    So it asks for harder versions of the images that are learnt, and for gentle ones of the rest.
    """
    clean, augmented = _avoidable_losses(feedback)
    return _uncertainty(augmented) - _uncertainty(clean)


def _avoidable_losses(feedback: Feedback) -> tuple[Tensor, Tensor]:
    clean = feedback.clean_loss - feedback.label_entropy(feedback.labels)
    return clean, feedback.augmented_loss - feedback.label_entropy(feedback.augmented_labels)


def _uncertainty(loss: Tensor) -> Tensor:
    """p (1 - p), where p is the probability that this cross-entropy gives the right answer."""
    confidence = loss.clamp(min=0).neg().exp()
    return confidence * (1 - confidence)


REWARDS: dict[str, Any] = {
    "learnable": learnable,
    "held-out": HeldOutReward,
    "paper": paper,
    "adversarial": adversarial,
    "excess": excess,
}


def find_reward(reward: Any) -> Reward:
    """From a name, a function, an object, or a class that needs no arguments."""
    if not callable(reward):
        if not (isinstance(reward, str) and reward in REWARDS):
            raise ValueError(f"reward must be one of {', '.join(REWARDS)} or a function of a Feedback, got {reward!r}")
        reward = REWARDS[reward]
    found = reward() if isinstance(reward, type) else reward
    if hasattr(found, "state_dict") != hasattr(found, "load_state_dict"):
        raise TypeError("a reward with state needs both state_dict() and load_state_dict(state)")
    return found


def reward_state(reward: Any) -> Any:
    """A copy, or None where the reward has no state."""
    return copy.deepcopy(reward.state_dict()) if hasattr(reward, "state_dict") else None


def restore_reward(reward: Any, state: Any) -> None:
    if state is not None:
        reward.load_state_dict(copy.deepcopy(state))


def checked_rewards(rewards: Any, like: Tensor, agents: int) -> Tensor:
    """float32 [B] or [B, agents], on the device of the images `like`."""
    rewards = torch.as_tensor(rewards, dtype=torch.float32, device=like.device)
    if rewards.shape not in ((len(like),), (len(like), agents)):
        raise ValueError(
            f"reward must give one value per image, [{len(like)}], or per agent, [{len(like)}, {agents}]; "
            f"got {list(rewards.shape)}"
        )
    return rewards
