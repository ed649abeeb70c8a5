"""Where a trained policy attacks an image, and where it spares it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from automl_gym.agents.patch import Learner
from automl_gym.augment import Augmented
from automl_gym.envs.patch_aug import Observation
from automl_gym.envs.patch_aug.game import Move
from automl_gym.runs import to_device

IMAGES = 8
MOST_DRAWS, MOST_BYTES = 128, 2**24


@torch.no_grad()
def map_policy(agent: Learner) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """For a few training images: how much the policy changes each patch, as a multiple of what random choices do.

    A bare change in the pixels would not do, as any policy changes a vivid patch more than a plain one.
    """
    env = agent.env
    images, labels = env.batch.images[:IMAGES], env.batch.labels[:IMAGES]
    count, draws = len(images), min(max(MOST_BYTES // images.numel(), 4), MOST_DRAWS)

    def repeated(tensor: Tensor) -> Tensor:
        return torch.cat([tensor[:count]] * draws)

    def play(actions: Tensor) -> Move:
        """The patches' move, which follows the whole image's."""
        return env.game.play(Augmented(repeated(images), repeated(labels)), to_device(actions, env.device), seed=0)[-1]

    def change(move: Move) -> Tensor:
        gaps = (move.after.images.float() - move.before.images).abs().mean(1, keepdim=True)
        return adaptive_avg_pool2d(gaps, env.grid).view(draws, count, *env.grid).mean(0) + 1

    actions = agent.predict(Observation(*map(repeated, env.observe(alone=agent.alone))))
    own, random = play(actions), play(env.actions.sample((draws * count, env.team_size), np.random.default_rng(0)))
    usual = env.actions.operations(actions).view(draws, count, -1).cpu().mode(0).values
    tensors = {"images": images, "changed": own.after.images[:count], "ratios": change(own) / change(random)}
    return tensors | {"usual": usual}, {"ops": env.ops}
