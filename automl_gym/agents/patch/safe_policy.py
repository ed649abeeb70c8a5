"""The policy to use without evidence: changes of tone over a whole image, which hide nothing and move nothing."""

import numpy as np
import torch

from automl_gym.data import ImageSet
from automl_gym.envs.patch_aug.mirroring import thumbnails

SAFE_OPERATIONS, SAFE_SHARE = ("contrast", "color", "brightness", "sharpness"), 0.75
TONE_OPERATIONS = (*SAFE_OPERATIONS, "invert", "equalize", "solarize", "posterize")
TELLING = 1.25  # the spread of a tone between classes, against that within them
FLOOR = 0.005  # keeps the logarithm of a flat or grey image finite


def tone_tells_the_class(data: ImageSet) -> bool:
    """Whether what the safe operations change is itself evidence, as it is in satellite pictures."""
    images, labels = thumbnails(data, np.random.default_rng(0))
    light = images.mean(1, keepdim=True)
    contrast, colour = light.flatten(1).std(1, correction=0), (images - light).square().mean((1, 2, 3)).sqrt()
    sharpness = light.diff(dim=3).abs().mean((1, 2, 3)) / (contrast + FLOOR)
    tones = (torch.stack([contrast, colour, light.mean((1, 2, 3)), sharpness], 1) + FLOOR).log()
    counts = labels.bincount()
    means = (torch.zeros(len(counts), 4).index_add_(0, labels, tones) / counts[:, None])[labels]
    within = (tones - means).square().sum(0) / max(1, len(labels) - len(counts))
    between = means.var(0, correction=0) - within * len(counts) / len(labels)  # less what chance alone would give
    return bool((between > TELLING**2 * within + 1e-4).any())
