"""The batch in play, and what its agents are paid for it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from automl_gym.augment import Augmented

from .batches import Batch
from .credit import credited_rewards
from .feedback import Feedback
from .game import Move
from .rewards import Reward, checked_rewards
from .scene import Observation, Scene
from .settings import EnvSettings
from .target import Target, TrainingPass


@dataclass(frozen=True)
class Turn:
    batch: Batch
    step: int  # the classifier's steps before this batch
    scenes: tuple[Scene, ...]  # one for each round that has begun
    moves: tuple[Move, ...] = ()
    actions: tuple[Tensor, ...] = ()  # one [B, agents] for each round that has been played
    seen: dict[bool, Observation] = field(default_factory=dict)  # of the last scene, by `alone`

    def after(self, actions: Tensor, moves: list[Move], *scenes: Scene) -> Turn:
        """With one more round played, and the next one's scene if there is one."""
        return Turn(self.batch, self.step, self.scenes + scenes, (*self.moves, *moves), (*self.actions, actions))

    def wants_credit(self, settings: EnvSettings) -> bool:
        return settings.credit == "patch" and bool(self.moves)


class Payment(NamedTuple):
    teams: Tensor  # [B]
    agents: Tensor  # [B, agents], or [B, 1] where a team's are all the same
    feedback: Feedback


@torch.no_grad()
def pay(
    reward: Reward, turn: Turn, result: Augmented, target: Target, settings: EnvSettings, trained: TrainingPass | None
) -> Payment:
    """Calls the reward, once. The training's own pass over the `result` is reused where it was in the right mode."""
    batch, clean, mode = turn.batch, turn.scenes[0], settings.reward_mode
    trained = trained if mode == "train" else None
    feedback = Feedback(
        images=batch.images,
        labels=batch.labels,
        augmented_images=result.images,
        augmented_labels=result.labels,
        actions=turn.actions[-1] if turn.actions else None,
        applied=result.applied,
        step=turn.step,
        progress=clean.progress,
        seed=batch.model_seed,
        classify=clean.classify,
        loss=target.loss,
        label_entropy=target.label_entropy,
        _clean=lambda: clean.logits,
        _augmented=lambda: trained.logits if trained else clean.classify(result.images),
    )
    if turn.wants_credit(settings):
        gradient = trained.gradient if trained else target.pixel_gradient(*result[:2], mode=mode, seed=batch.model_seed)
        return Payment(*credited_rewards(reward, feedback, len(batch.images) * gradient, turn.moves), feedback)
    agents = clean.grid[0] * clean.grid[1] + settings.whole_image
    rewards = checked_rewards(reward(feedback), batch.images, agents).detach()
    return (
        Payment(rewards.mean(1), rewards, feedback)
        if rewards.ndim == 2
        else Payment(rewards, rewards[:, None], feedback)
    )
