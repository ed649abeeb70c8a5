"""AutoAugment's form of policy: each image draws a sub-policy, which is a few whole-image operations in a row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from automl_gym.augment import Augmented, Blend, Curve, Equalize, Operation, Source, Warp, augment_patches
from automl_gym.augment.operations import TONES
from automl_gym.augment.primitives import Primitive
from automl_gym.envs.patch_aug import Batch, PatchAugEnv
from automl_gym.runs import to_device

from .fixed import FixedPolicy
from .regions import Square

ENHANCED = {"Brightness": Source.BLACK, "Color": Source.LUMA, "Contrast": Source.MEAN, "Sharpness": Source.SMOOTH}
SKIP, AUTO_CONTRAST = -1, -2


class Move(NamedTuple):
    """One operation, under torchvision's name for it.

    `value` is a slope, pixels, degrees, bits kept, a threshold level, or an enhancement's factor less 1.
    """

    name: str
    value: float = 0.0
    probability: float = 1.0
    signed: bool = False  # whether half the images get -value


class SubPolicies:
    """Applies `policy` to images of one size, with one kernel call for each place in a sub-policy."""

    def __init__(self, policy: Sequence[Sequence[Move]], height: int, width: int) -> None:
        self._slots = np.full((len(policy), max(map(len, policy)), 2), SKIP)  # [sub-policy, place, sign]
        self._chances = np.zeros(self._slots.shape[:2])
        slots: dict[tuple[str, float], int] = {}
        for row, moves in enumerate(policy):
            for place, (name, value, probability, signed) in enumerate(moves):
                self._chances[row, place] = probability
                self._slots[row, place] = [
                    AUTO_CONTRAST if name == "AutoContrast" else slots.setdefault((name, either), len(slots))
                    for either in (value, -value if signed else value)
                ]
        self._operations = {f"{name} {value}": _set(primitive(name, value, height, width)) for name, value in slots}

    def __call__(self, images: Tensor, draws: np.random.Generator) -> Tensor:
        rows = draws.integers(len(self._slots), size=len(images))
        for place in range(self._slots.shape[1]):
            slots = self._slots[rows, place, draws.integers(2, size=len(rows))]
            slots[draws.random(len(rows)) >= self._chances[rows, place]] = SKIP
            ops, seed = torch.from_numpy(slots.clip(SKIP)).view(-1, 1, 1), int(draws.integers(2**62))
            if self._operations:  # a policy may have AutoContrast alone
                images = augment_patches(images, ops, probability=1, seed=seed, operations=self._operations).images
            if len(stretched := np.flatnonzero(slots == AUTO_CONTRAST)):
                chosen = to_device(torch.from_numpy(stretched), images.device)
                images.index_copy_(0, chosen, auto_contrast(images.index_select(0, chosen)))
        return images


class SubPolicyAgent(FixedPolicy):
    """Gives each image `rounds` sub-policies in turn, then a Cutout square if `cutout` is above 0."""

    def __init__(
        self, env: PatchAugEnv, policy: Sequence[Sequence[Move]], *, seed: int, cutout: float, rounds: int = 1
    ) -> None:
        super().__init__(env, seed=seed)
        self._stages = [*[SubPolicies(policy, *image_size(env))] * rounds, Square(self.env, cutout)]

    def step(self, batch: Batch, draws: np.random.Generator) -> None:
        images = batch.images
        for stage in self._stages:
            images = stage(images, draws)  # type: ignore[operator]
        self.env.train_on(Augmented(images, batch.labels))


def image_size(env: PatchAugEnv) -> tuple[int, int]:
    return env.batched.data.train.shape[1:]


def primitive(name: str, value: float, height: int, width: int) -> Primitive:
    match name:
        case "Identity":
            return Blend(Source.NOTHING)
        case "ShearX":  # about the top left corner, as AutoAugment has it
            return Warp(xy=value, shift_x=value * height / (2 * width))
        case "ShearY":
            return Warp(yx=value, shift_y=value * width / (2 * height))
        case "TranslateX":
            return Warp(shift_x=-int(value) / width)
        case "TranslateY":
            return Warp(shift_y=-int(value) / height)
        case "Rotate":
            cos, sin = np.cos(np.radians(value)), np.sin(np.radians(value))
            return Warp(xx=cos, xy=-sin, yx=sin, yy=cos)
        case "Posterize":
            return Curve(TONES >> 8 - int(value) << 8 - int(value))
        case "Solarize":
            return Curve(np.where(value > TONES, TONES, 255 - TONES))
        case "Invert":
            return Curve(255 - TONES)
        case "Equalize":
            return Equalize()
        case "Cutout":
            return Blend(Source.GREY, height=value / height, width=value / width)
    return Blend(ENHANCED[name], keep=1 + value)


def auto_contrast(images: Tensor) -> Tensor:
    """Stretches each channel's levels to run from 0 to 255. The patch kernel has no primitive for it."""
    levels = images.flatten(2).contiguous().float()
    lowest = levels.amin(2, keepdim=True)
    span = levels.amax(2, keepdim=True) - lowest
    return torch.where(span > 0, (levels - lowest) * 255 / span.clamp(min=1), levels).byte().view(images.shape)


def _set(made: Primitive) -> Operation:
    return lambda draws: made
