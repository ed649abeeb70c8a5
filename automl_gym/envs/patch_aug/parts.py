"""The named parts of an observation. Each is a function of a `Scene`, as a part of the user's own is."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, adaptive_max_pool2d, pad

from automl_gym.augment.grid import blocks
from automl_gym.runs import to_device

from .scene import Observation, Scene

Part = Callable[[Scene], Any]
PIXELS_ACROSS_A_PATCH = 8  # that `appearance` looks at, at least


def by_patch(maps: Tensor, grid: tuple[int, int], pool: Any = adaptive_avg_pool2d) -> Tensor:
    """[B, N, C] from [B, C, h, w]."""
    return pool(maps, grid).flatten(2).transpose(1, 2).contiguous()


def of_crops(encode: Callable[[Tensor], Tensor], scene: Scene) -> Observation:
    """`encode`, from images to [B, D], of each patch cropped alone and of the whole image."""
    images, image = scene.images, encode(scene.images)
    patches = image.new_empty(len(images), *scene.grid, image.shape[1])
    for block in blocks(*images.shape[2:], *scene.grid, images.device):
        features = encode(block.cut(images))
        patches[:, block.rows[:, None], block.columns] = features.unflatten(0, (len(images), len(block.rows), -1))
    return Observation(patches.flatten(1, 2), image)


def quarter_statistics(crops: Tensor) -> Tensor:
    """[B, 8 C]: each channel's mean and spread in the four quarters of a crop."""
    mean, square = adaptive_avg_pool2d(crops, 2), adaptive_avg_pool2d(crops.square(), 2)
    return torch.cat([mean, (square - mean.square()).clamp(min=0).sqrt()], 1).flatten(1)


def pixels(scene: Scene) -> Observation:
    return of_crops(lambda crops: quarter_statistics(crops / 255), scene)


def appearance(scene: Scene) -> Tensor:
    """[B, N, C + 6]: mean colour; spread of brightness; mean and most saturation, and edge; distance from the image."""
    grid, images = scene.grid, scene.images
    down, across = (max(1, side // (PIXELS_ACROSS_A_PATCH * n)) for side, n in zip(images.shape[2:], grid, strict=True))
    levels = images[:, :, ::down, ::across].contiguous() / 255
    light = levels.mean(1, keepdim=True)
    saturation = levels.amax(1, keepdim=True) - levels.amin(1, keepdim=True)
    edges = pad(light.diff(dim=3).abs(), (0, 1)) + pad(light.diff(dim=2).abs(), (0, 0, 0, 1))
    details = torch.cat([saturation, edges], 1)
    colour, square = by_patch(levels, grid), by_patch(light.square(), grid)
    spread = (square - colour.mean(2, keepdim=True).square()).clamp(min=0).sqrt()
    distance = (colour - colour.mean(1, keepdim=True)).abs().mean(2, keepdim=True)
    return torch.cat(
        [colour, spread, by_patch(details, grid), by_patch(details, grid, adaptive_max_pool2d), distance], 2
    )


def activations(scene: Scene) -> Tensor:
    return by_patch(scene.activations, scene.grid)


def saliency(scene: Scene) -> Tensor:
    """[B, N, 1]: the patch's class activation, as a share of the highest in its image."""
    evidence = by_patch(scene.class_activation, scene.grid)
    return evidence / evidence.amax(1, keepdim=True).clamp(min=1e-12)


def confidence(scene: Scene) -> Tensor:
    """[B]: the probability that the classifier gives to its likeliest class."""
    return scene.logits.softmax(1).amax(1)


def label(scene: Scene) -> Tensor:
    if scene.labels is None:
        raise ValueError('this policy observes "label", so it needs labels')
    return scene.labels[:, None]


def progress(scene: Scene) -> Tensor:
    return torch.full((len(scene.images),), scene.progress, device=scene.images.device)


def position(scene: Scene) -> Tensor:
    """[B, N, rows + columns]: the patch's row and its column, each one-hot."""
    rows, columns = (torch.eye(count, device=scene.images.device) for count in scene.grid)
    places = torch.cat([rows.repeat_interleave(len(columns), 0), columns.repeat(len(rows), 1)], 1)
    return places.expand(len(scene.images), -1, -1)


def coin(scene: Scene) -> Tensor:
    """[B]: a number from 0 to 1 that a team shares, by which it can agree on a random joint action."""
    draws = np.random.default_rng([scene.seed, len(scene.images)]).random(len(scene.images), np.float32)
    return to_device(torch.from_numpy(draws), scene.images.device)


PARTS: dict[str, Part] = {
    part.__name__: part for part in (pixels, appearance, saliency, confidence, label, progress, position, coin)
}


def find_parts(observe: Any) -> dict[str, Part]:
    """By name, from one name or function or a list of them."""
    found: dict[str, Part] = {}
    for number, part in enumerate([observe] if isinstance(observe, str) or callable(observe) else observe):
        if not callable(part) and part not in PARTS:
            raise ValueError(f"observe takes {', '.join(PARTS)} and functions of a Scene, got {part!r}")
        name = part if isinstance(part, str) else f"{getattr(part, '__name__', type(part).__name__)} ({number + 1})"
        found[name] = PARTS[part] if isinstance(part, str) else part
    return found


def as_observation(name: str, value: Any, scene: Scene) -> Observation:
    """A value for each patch gives its image their mean, and a value for each image is given to all its patches."""
    if isinstance(value, Observation):
        return value
    batch, patches = len(scene.images), scene.grid[0] * scene.grid[1]
    values = torch.as_tensor(value, dtype=torch.float32, device=scene.images.device).detach()
    shape = values.shape
    if len(shape) in (1, 2) and shape[0] == batch:
        values = values.reshape(batch, patches if shape[1:] == (patches,) else 1, -1)
    if values.ndim != 3 or values.shape[:2] not in ((batch, 1), (batch, patches)):
        raise ValueError(
            f"observe: {name} must give [B] or [B, 1, k] for each image, or [B, N] or [B, N, k] for each patch, "
            f"with B = {batch} and N = {patches}; got {list(shape)}"
        )
    return Observation(values.expand(-1, patches, -1), values.mean(1))
