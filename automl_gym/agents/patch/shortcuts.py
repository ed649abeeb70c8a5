"""Teaching a policy to cover the patches that mislead a classifier on held-out pictures.

A team's reward says little about which of its patches earned it. The gradient on held-out pictures says so for every
patch at once, but costs a pass and fades as the shortcut is unlearnt. So it is read once, and the policy learns to know
those patches by their looks.
"""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from automl_gym.envs.patch_aug import BatchedEnv, Observation, Scene
from automl_gym.envs.patch_aug.parts import by_patch
from automl_gym.runs import to_device

from .evidence import affordable_batches, best_harmless
from .policy import Policy

MOST_SURVEYED, UPDATES, IMAGES_IN_AN_UPDATE, RATE, DECAY = 1024, 200, 64, 0.01, 1.0
BLAMED = 2.0  # a patch's usual blame is 1
MISS_COST = 4.0  # of leaving a misleading patch, against covering another: a shortcut that shows is still learnt
SHARPNESS = 4.0
CAUTIONS = (0.0, 0.7, 1.4, 2.1)  # each halves the odds of covering a patch, before they are sharpened


def learn_to_cover(env: BatchedEnv, policy: Policy, cover: int, seed: int) -> Policy | None:
    """A copy of `policy` whose patches choose the action `cover` where they mislead, or None if that would harm."""
    learner, generator = copy.deepcopy(policy), torch.Generator().manual_seed(seed)
    seen, blames = _survey(env, generator)
    seen = learner.standardise(seen, update=True)
    misleads = (blames > BLAMED).float()
    seen.image.zero_()  # by the image's features, the network would learn the few held-out pictures by heart
    optimizer = torch.optim.AdamW(learner.network.parameters(), RATE, weight_decay=DECAY)
    with torch.enable_grad():
        for _ in range(UPDATES):
            rows = torch.randint(len(blames), (IMAGES_IN_AN_UPDATE,), generator=generator)
            logits = learner.network(Observation(seen.patches[rows, : env.patches], seen.image[rows]))[..., cover]
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(logits, misleads[rows], 1 + (MISS_COST - 1) * misleads[rows]).backward()
            optimizer.step()
    with torch.no_grad():
        assert learner.network.image is not None
        learner.network.image.weight.zero_()
        for parameter in learner.network.last.parameters():
            parameter.mul_(SHARPNESS)
        learner.prior[env.patches :, cover] = -1e4  # the network has not been taught about whole images
        if env.ranks > 1:  # each has seen other images, and all must end with one policy
            for tensor in learner.state_dict().values():
                torch.distributed.broadcast(tensor, 0)

    def aims(scene: Scene) -> Iterator[Tensor]:
        observed = env.observe_scene(scene)
        for caution in CAUTIONS:
            learner.prior[: env.patches, cover] = -SHARPNESS * caution
            actions = learner.predict(observed, torch.Generator(env.device).manual_seed(scene.seed))
            actions[:, env.patches :] = 0
            yield actions

    if (best := best_harmless(env, aims)) is None:
        return None
    learner.prior[: env.patches, cover] = -SHARPNESS * CAUTIONS[best]
    return learner


def _survey(env: BatchedEnv, generator: torch.Generator) -> tuple[Observation, Tensor]:
    """Held-out observations, and how much each patch is to blame [n, N].

    Blame is how hard the classifier leans on a patch, plus the patch's support for a wrong answer, or less its support
    for a right one. Each is in units of its image's usual. The first alone would also blame the object, and the second
    alone is too noisy to spare it.
    """
    observations, blames = [], []
    for scene in env.held_out_scenes(affordable_batches(env, MOST_SURVEYED)):
        assert scene.labels is not None
        answers = scene.logits.argmax(1)
        by_pixel = _support(scene, answers, generator)
        support, reliance = (_relative(by_patch(each, scene.grid)[..., 0]) for each in (by_pixel, by_pixel.square()))
        blames.append(reliance + torch.where((answers == scene.labels.argmax(1))[:, None], -support, support))
        observations.append(env.observe_scene(scene))
    return Observation(*map(torch.cat, zip(*observations, strict=True))), torch.cat(blames)


def _support(scene: Scene, answers: Tensor, generator: torch.Generator) -> Tensor:
    """What each pixel adds to the logits of `answers`, [B, 1, H, W].

    The slope is taken at a random point on the way from the image to its batch's mean, as in integrated gradients. At
    the image itself, a shortcut that spans several patches seems to need none of them.
    """
    images = scene.images.float()
    way = images - images.mean(0)
    faded = images - way * to_device(torch.rand(len(images), 1, 1, 1, generator=generator), images.device)
    with torch.enable_grad():
        logits = scene.classify(faded.requires_grad_())
        leads = logits.gather(1, answers[:, None]) - logits.mean(1, keepdim=True)
        (gradient,) = torch.autograd.grad(leads.sum(), faded)
    return (gradient * way).sum(1, keepdim=True)


def _relative(values: Tensor) -> Tensor:
    return values / values.abs().mean(1, keepdim=True).clamp(min=1e-30)
