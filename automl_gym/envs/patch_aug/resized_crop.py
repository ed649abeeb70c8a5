"""The random resized crop of ImageNet training (Szegedy et al., 2015), for a whole batch at once."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

AREAS = (0.08, 1.0)  # as shares of the image
ASPECTS = (3 / 4, 4 / 3)  # relative to the image's own, so that a long strip is cropped too
ATTEMPTS = 10


def random_resized_crop(images: Tensor, generator: np.random.Generator) -> Tensor:
    """uint8 [B, C, H, W], channels-last: a random box of each image, scaled up to the image's size."""
    sides = draw_sides(len(images), generator)
    centres = generator.uniform(-1, 1, sides.shape) * (1 - sides)  # the image runs from -1 to 1
    transforms = np.concatenate([sides[:, :, None] * np.eye(2), centres[:, :, None]], axis=2)
    grid = affine_grid(torch.from_numpy(transforms).float().to(images.device), list(images.shape), align_corners=False)
    crops = grid_sample(images.float(), grid, padding_mode="border", align_corners=False)
    return crops.round_().to(torch.uint8, memory_format=torch.channels_last)


def draw_sides(count: int, generator: np.random.Generator) -> np.ndarray:
    """Widths and heights [count, 2], as shares of the image's: the first attempt that fits, or else the whole."""
    areas = generator.uniform(*AREAS, (count, ATTEMPTS))
    aspects = np.exp(generator.uniform(np.log(ASPECTS[0]), np.log(ASPECTS[1]), (count, ATTEMPTS)))
    attempts = np.sqrt(np.stack([areas * aspects, areas / aspects], axis=2))
    attempts = np.concatenate([attempts, np.ones((count, 1, 2))], axis=1)
    return attempts[np.arange(count), (attempts <= 1).all(axis=2).argmax(axis=1)]
