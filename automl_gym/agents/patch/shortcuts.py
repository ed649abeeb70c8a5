"""Teaching a policy to cover the patches that a classifier leans on, once held-out pictures show that it should not.

A team's reward says little about which of its patches earned it. The classifier's gradient by the pixels says so for
every patch at once, but costs a pass and fades as the shortcut is unlearnt. So it is read once, and the policy learns
to know those patches by their looks.
"""

import copy
import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from automl_gym.augment import Augmented
from automl_gym.envs.patch_aug import BatchedEnv, Observation
from automl_gym.envs.patch_aug.parts import by_patch

from .policy import Policy

MOST_SURVEYED, UPDATES, IMAGES_IN_AN_UPDATE, RATE = 768, 200, 64, 0.01
LEANED_ON = 1.5  # times an even share of the image's evidence
MISS_COST = 3.0  # of leaving such a patch, against covering another: a shortcut that shows is still learnt
SHARPNESS = 4.0
AFFORDABLE_SHARE = 0.02  # of a run's steps, for batches that are looked at and not trained on


def affordable_batches(env: BatchedEnv, images: int) -> int:
    """Enough for that many images or, where that would slow a short run, for as few as a quarter of them."""
    enough = math.ceil(images / env.batch_size)
    return min(enough, math.ceil(max(AFFORDABLE_SHARE * env.total_steps, enough / 4)))


def learn_to_cover(env: BatchedEnv, policy: Policy, cover: int, seed: int) -> Policy:
    """A copy of `policy` whose patches choose the action `cover` where the evidence is."""
    learner, generator = copy.deepcopy(policy), torch.Generator().manual_seed(seed)
    seen, evidence = _survey(env)
    seen = learner.standardise(seen, update=True)
    leaned_on = (evidence > LEANED_ON).float()
    optimizer = torch.optim.Adam(learner.network.parameters(), RATE)
    with torch.enable_grad():
        for _ in range(UPDATES):
            rows = torch.randint(len(evidence), (IMAGES_IN_AN_UPDATE,), generator=generator)
            logits = learner.network(Observation(seen.patches[rows, : env.patches], seen.image[rows]))[..., cover]
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(logits, leaned_on[rows], 1 + (MISS_COST - 1) * leaned_on[rows]).backward()
            optimizer.step()
    with torch.no_grad():
        for parameter in learner.network.last.parameters():
            parameter.mul_(SHARPNESS)
        learner.prior[: env.patches, cover] = 0
        learner.prior[env.patches :, cover] = -1e4  # the network has not been taught about whole images
        if env.ranks > 1:  # each has seen other images, and all must end with one policy
            for tensor in learner.state_dict().values():
                torch.distributed.broadcast(tensor, 0)
    return learner


def _survey(env: BatchedEnv) -> tuple[Observation, Tensor]:
    """The coming batches' observations, and each patch's share of its image's evidence [n, N], of which 1 is even."""
    observations, shares = [], []
    with env.frozen():
        for _ in range(affordable_batches(env, MOST_SURVEYED)):
            scene, pixels = env.scene, env.scene.images.float().requires_grad_()
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad((scene.classify(pixels) * env.batch.labels).sum(), pixels)
            contrast = pixels.detach() - pixels.detach().mean((2, 3), keepdim=True)
            evidence = by_patch((gradient * contrast).abs().sum(1, keepdim=True), scene.grid)[..., 0]
            observations.append(env.observe())
            shares.append(evidence / evidence.mean(1, keepdim=True).clamp(min=1e-20))
            env.train_on(Augmented(scene.images, scene.labels))  # which only moves on, as the env is frozen
    return Observation(*map(torch.cat, zip(*observations, strict=True))), torch.cat(shares)
