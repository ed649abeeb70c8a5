"""What held-out pictures say of a choice of actions, and how sure that is. Every rank reaches the same verdict."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from automl_gym.augment import Augmented
from automl_gym.envs.patch_aug import BatchedEnv, Scene

CLEAR = 3.0  # the standard errors by which a mean reward must differ from 0
AFFORDABLE_SHARE = 0.02  # of a run's steps, for batches that are looked at and not trained on
SCORED_IMAGES, COMPARED_IMAGES = 1024, 512
TOLERANCE = 0.03  # of the held-out loss, for noise


def affordable_batches(env: BatchedEnv, images: int) -> int:
    """Enough for that many images or, where that would slow a short run, for as few as a quarter of them."""
    enough = math.ceil(images / env.batch_size)
    return min(enough, math.ceil(max(AFFORDABLE_SHARE * env.total_steps, enough / 4)))


def moments(rewards: Tensor) -> Tensor:
    """[3, n], which adds up to the evidence: a count, a sum and a sum of squares."""
    return torch.stack([rewards**0, rewards, rewards**2])


def estimates(evidence: Tensor) -> tuple[Tensor, Tensor]:
    """The mean reward and its standard error, as if four rewards of ±1 had come first."""
    count, total, squares = evidence
    mean = total / (count + 4)
    return mean, (((squares + 4) / (count + 4) - mean.square()) / (count + 4)).sqrt()


def pooled(env: BatchedEnv, evidence: Tensor) -> Tensor:
    if env.ranks > 1:
        torch.distributed.all_reduce(evidence)
    return evidence


def skip_to_last_round(env: BatchedEnv) -> None:
    for _ in range(env.game.rounds - 1):
        env.step(torch.zeros(env.batch_size, env.team_size, dtype=torch.int64), check=False)


def scaled_rewards(env: BatchedEnv, actions: Tensor, typical: Tensor) -> Tensor:
    """Takes a step. The rewards' scale drifts as the classifier learns, so it is that of the `typical` images."""
    rewards, untouched = env.step(actions, check=False).rewards, (actions == 0).all(1)
    rewards = rewards - (rewards * untouched).sum() / untouched.sum().clamp(min=1)  # what doing nothing is paid
    scale = ((rewards.square() * typical).sum() / typical.sum().clamp(min=1)).sqrt().clamp(min=1e-12)
    return (rewards / scale).clamp(-4, 4)


def proves_itself(env: BatchedEnv, choose: Callable[[], Tensor], images: int) -> bool:
    """Whether those actions clearly help. Nothing trains on them, and a bad start ends the trial."""
    evidence = torch.zeros(3, device=env.device)
    with env.frozen():
        for _ in range(affordable_batches(env, images)):
            skip_to_last_round(env)
            actions = choose()
            actions[::8] = 0
            touched = (actions > 0).any(1)
            evidence += pooled(env, (moments(scaled_rewards(env, actions, touched)) * touched).sum(1))
            mean, error = estimates(evidence)
            if mean < -error:
                break
    return bool(mean > CLEAR * error)


def images_after(env: BatchedEnv, scene: Scene, actions: Tensor) -> Tensor:
    return env.game.play(Augmented(scene.images, scene.labels), actions, scene.seed)[-1].after.images


@torch.no_grad()
def best_harmless(env: BatchedEnv, choices: Callable[[Scene], Iterable[Tensor]]) -> int | None:
    """Which choice of actions leaves held-out pictures best classified, or None if even that one harms them.

    Scrambling a shortcut costs those pictures nothing. Scrambling real evidence, such as a speed limit's digits or the
    blue of the sea, costs them much, and the reward may well be for it: it looks only one step ahead.
    """
    losses = torch.zeros(1, device=env.device)  # widens to one for each choice, and one for doing nothing
    for scene in env.held_out_scenes(affordable_batches(env, COMPARED_IMAGES)):
        assert scene.labels is not None
        changed = (images_after(env, scene, actions) for actions in choices(scene))
        logits = (*map(scene.classify, changed), scene.logits)
        losses = losses + torch.stack([env.target.loss(each, scene.labels).sum() for each in logits])
    least, best = pooled(env, losses)[:-1].min(0)
    return int(best) if least <= (1 + TOLERANCE) * losses[-1] else None


@torch.no_grad()
def held_out_accuracy(env: BatchedEnv, actions: Tensor | None = None) -> Tensor:
    """In training mode: at a high rate BatchNorm's running statistics lag, which can cost 15 points."""
    right = []
    for scene in env.held_out_scenes(affordable_batches(env, SCORED_IMAGES)):
        assert scene.labels is not None
        images = scene.images if actions is None else images_after(env, scene, actions[: len(scene.images)])
        logits = env.target.classify(images, mode="train", seed=scene.seed)
        right.append(logits.argmax(1) == scene.labels.argmax(1))
    return pooled(env, torch.cat(right).float().mean()) / env.ranks
