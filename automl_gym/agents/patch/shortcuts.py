"""Teaching a policy to cover the patches that mislead a classifier on held-out pictures.

A team's reward says little about which of its patches earned it. The gradient of the held-out loss says so for every
patch at once, but costs a pass and fades as the shortcut is unlearnt. So it is read once, and the policy learns to know
those patches by their looks.
"""

import copy

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from automl_gym.envs.patch_aug import BatchedEnv, Observation
from automl_gym.envs.patch_aug.parts import by_patch
from automl_gym.runs import to_device

from .evidence import affordable_batches
from .policy import Policy

MOST_SURVEYED, UPDATES, IMAGES_IN_AN_UPDATE, RATE = 1024, 200, 64, 0.01
MISS_COST = 8.0  # of leaving a misleading patch, against covering another: a shortcut that shows is still learnt
SHARPNESS = 4.0


def learn_to_cover(env: BatchedEnv, policy: Policy, cover: int, seed: int) -> Policy:
    """A copy of `policy` whose patches choose the action `cover` where they mislead."""
    learner, generator = copy.deepcopy(policy), torch.Generator().manual_seed(seed)
    seen, gains = _survey(env, generator)
    seen = learner.standardise(seen, update=True)
    misleads = (gains > 1).float()
    optimizer = torch.optim.Adam(learner.network.parameters(), RATE)
    with torch.enable_grad():
        for _ in range(UPDATES):
            rows = torch.randint(len(gains), (IMAGES_IN_AN_UPDATE,), generator=generator)
            logits = learner.network(Observation(seen.patches[rows, : env.patches], seen.image[rows]))[..., cover]
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(logits, misleads[rows], 1 + (MISS_COST - 1) * misleads[rows]).backward()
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


def _survey(env: BatchedEnv, generator: torch.Generator) -> tuple[Observation, Tensor]:
    """Held-out observations, and by how much covering each patch lowers the loss [n, N], where 1 is its image's usual.

    The slope is taken at a random point on the way from the image to its batch's mean, as in integrated gradients. At
    the image itself, a shortcut that spans several patches seems to need none of them.
    """
    observations, gains = [], []
    for scene in env.held_out_scenes(affordable_batches(env, MOST_SURVEYED)):
        assert scene.labels is not None
        images = scene.images.float()
        way = images.mean(0) - images
        faded = images + way * to_device(torch.rand(len(images), 1, 1, 1, generator=generator), env.device)
        with torch.enable_grad():
            loss = env.target.loss(scene.classify(faded.requires_grad_()), scene.labels).sum()
            (gradient,) = torch.autograd.grad(loss, faded)
        gain = -by_patch((gradient * way).sum(1, keepdim=True), scene.grid)[..., 0]
        gains.append(gain / gain.abs().mean(1, keepdim=True).clamp(min=1e-20))
        observations.append(env.observe_scene(scene))
    return Observation(*map(torch.cat, zip(*observations, strict=True))), torch.cat(gains)
