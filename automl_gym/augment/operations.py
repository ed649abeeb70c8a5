"""The paper's fifteen operations, each a function from random draws to one primitive."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from automl_gym.augment.primitives import Beta, Blend, Curve, Draws, Equalize, Operation, Source, Warp

TONES = np.arange(256)


def shear(draws: Draws) -> Warp:
    slope = 0.45 * draws.sign * draws.magnitude
    return Warp(xy=slope * (1 - draws.axis), yx=slope * draws.axis)


def translate(draws: Draws) -> Warp:
    shift = 0.45 * draws.sign * draws.magnitude
    return Warp(shift_x=shift * (1 - draws.axis), shift_y=shift * draws.axis)


def rotate(draws: Draws) -> Warp:
    angle = np.radians(45 * draws.sign * draws.magnitude)
    return Warp(xx=np.cos(angle), xy=-np.sin(angle), yx=np.sin(angle), yy=np.cos(angle))


def solarize(draws: Draws) -> Curve:
    threshold = 256 * (1 - draws.magnitude[..., None])
    return Curve(np.where(threshold > TONES, TONES, 255 - TONES))


def posterize(draws: Draws) -> Curve:
    dropped_bits = np.round(5 * draws.magnitude[..., None]).astype(int)
    return Curve(TONES >> dropped_bits << dropped_bits)


def enhance(source: Source) -> Operation:
    """Pillow's `ImageEnhance`, which moves a picture towards or away from a duller version of itself."""
    return lambda draws: Blend(source, keep=1 + 0.9 * draws.sign * draws.magnitude)


def erase(draws: Draws) -> Blend:
    area = 0.6 * draws.magnitude
    # Random Erasing's aspects, 0.3 to 1 / 0.3, narrowed where the rectangle would not fit.
    aspect = np.maximum(area, 0.3) ** (2 * draws.uniform - 1)
    return Blend(Source.COLOUR, height=np.sqrt(area * aspect), width=np.sqrt(area / aspect))


def cut(source: Source) -> Operation:
    return lambda draws: Blend(source, height=draws.magnitude, width=draws.magnitude)


@dataclass(frozen=True)
class Mixup:
    """Keeps a share of the patch drawn from Beta(alpha, alpha) and takes the rest from the partner."""

    alpha: float = 1.0

    def __call__(self, draws: Draws) -> Blend:
        return Blend(Source.PARTNER, keep=Beta(self.alpha))


OPERATIONS: Mapping[str, Operation] = MappingProxyType(
    {
        "shear": shear,
        "translate": translate,
        "rotate": rotate,
        "invert": lambda draws: Curve(255 - TONES),
        "equalize": lambda draws: Equalize(),
        "solarize": solarize,
        "posterize": posterize,
        "contrast": enhance(Source.MEAN),
        "color": enhance(Source.LUMA),
        "brightness": enhance(Source.BLACK),
        "sharpness": enhance(Source.SMOOTH),
        "erase": erase,
        "cutout": cut(Source.GREY),
        "mixup": Mixup(),
        "cutmix": cut(Source.PARTNER),
    }
)
OPS = tuple(OPERATIONS)
