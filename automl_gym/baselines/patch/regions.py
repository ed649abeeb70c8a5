"""Cutout, Mixup and CutMix on whole images. Each image draws its own box, weight and partner."""

import numpy as np
import torch
from torch import Tensor

from automl_gym import augment
from automl_gym.augment import Augmented, augment_patches
from automl_gym.envs.patch_aug import Batch, BatchedEnv, PatchAugEnv
from automl_gym.runs import to_device

from .fixed import FixedPolicy


class Cutout(FixedPolicy):
    """DeVries and Taylor's: a square in the data's mean colour, whose `side` is a share of the image's shorter one."""

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, side: float = 0.5) -> None:
        super().__init__(env, seed=seed)
        self._cut = Square(self.env, side)

    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        self.env.train_on(Augmented(self._cut(batch.images, draws), batch.labels))


class Mixup(FixedPolicy):
    """Zhang et al.'s: an image and its label keep a share from Beta(alpha, alpha), and a partner gives the rest."""

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, alpha: float = 1.0) -> None:
        super().__init__(env, seed=seed)
        self._operations = {"mixup": augment.Mixup(_checked_alpha(alpha))}
        self._whole = torch.zeros(self.env.batch_size, 1, 1, dtype=torch.int64, device=self.env.device)

    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        seed = int(draws.integers(2**62))
        mixed = augment_patches(batch.images, self._whole, batch.labels, None, 1, seed, operations=self._operations)
        self.env.train_on(Augmented(mixed.images, mixed.labels))


class CutMix(FixedPolicy):
    """Yun et al.'s: a partner's box, of an area from Beta(alpha, alpha). The label follows the pixels that came."""

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, alpha: float = 1.0, probability: float = 0.5) -> None:
        super().__init__(env, seed=seed)
        self.alpha, self.probability = _checked_alpha(alpha), checked_share("probability", probability)

    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        images, labels = batch.images, batch.labels
        count, _, height, width = images.shape
        side = np.sqrt(draws.beta(self.alpha, self.alpha, count)) * (draws.random(count) < self.probability)
        inside = boxes(images, (side * height).astype(int), (side * width).astype(int), draws)
        others = (np.arange(count) + draws.integers(1, max(count, 2), count)) % count
        partners = to_device(torch.from_numpy(others), images.device)
        share = inside.sum((1, 2, 3))[:, None] / (height * width)
        self.env.train_on(
            Augmented(torch.where(inside, images[partners], images), labels.lerp(labels[partners], share))
        )


class Square:
    """Cutout's operation, which the published policies may end with."""

    def __init__(self, env: BatchedEnv, side: float) -> None:
        data = env.data.train
        self.pixels = round(checked_share("cutout's side", side) * min(data.shape[1:]))
        self.colour = (255 * data.mean).round().byte().to(env.device)[:, None, None]

    def __call__(self, images: Tensor, draws: np.random.Generator) -> Tensor:
        if self.pixels == 0:
            return images
        sides = np.full(len(images), self.pixels)
        return torch.where(boxes(images, sides, sides, draws), self.colour, images)


def boxes(images: Tensor, heights: np.ndarray, widths: np.ndarray, draws: np.random.Generator) -> Tensor:
    """A mask shaped [B, 1, H, W]. As in both papers, a box is centred on any pixel and may hang over the edge."""

    def span(side: int, lengths: np.ndarray) -> Tensor:
        offsets = np.arange(side) - (draws.integers(side, size=len(lengths)) - lengths // 2)[:, None]
        return to_device(torch.from_numpy((offsets >= 0) & (offsets < lengths[:, None])), images.device)

    mask = span(images.shape[2], heights)[:, :, None, None] & span(images.shape[3], widths)[:, None, :, None]
    return mask.permute(0, 3, 1, 2)  # channels-last, or `where` would make the images channels-first


def checked_share(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, got {value!r}")
    return value


def _checked_alpha(alpha: float) -> float:
    if not 0 < alpha < np.inf:
        raise ValueError(f"alpha must be above 0, got {alpha!r}")
    return alpha
