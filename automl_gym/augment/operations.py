"""The paper's fifteen operations, each a function from random draws to one primitive; `swap`; and `recolour`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
import torch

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


def swap(patches: torch.Tensor) -> torch.Tensor:
    """The patches that chose it change places across the batch, and no label moves: so they stop telling the class."""
    return patches[torch.randperm(len(patches), device=patches.device)]


def recolour(patches: torch.Tensor) -> torch.Tensor:
    """The patches that chose it exchange their colour casts and keep their shapes, and no label moves.

    A cast is each channel's mean, and its slope against the patch's standardised lightness.
    """
    pixels = patches.flatten(2).float()
    light = pixels.mean(1, keepdim=True)
    light = (light - light.mean(2, keepdim=True)) / (light.std(2, correction=0, keepdim=True) + 1)
    basis = torch.cat([torch.ones_like(light), light], 1)
    casts = pixels @ basis.mT / pixels.shape[2]
    return torch.baddbmm(pixels, swap(casts) - casts, basis).round().clamp(0, 255).byte().view(patches.shape)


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
BUILT_IN: Mapping[str, Operation] = MappingProxyType({**OPERATIONS, "swap": swap, "recolour": recolour})
Operations = Mapping[str, Operation | str] | Iterable[Operation | str]


def find_operations(operations: Operations) -> dict[str, Operation]:
    """Operations by name, from a mapping or a list of functions and built-in names, such as `["rotate", blur]`."""
    if isinstance(operations, set | frozenset) or not isinstance(operations, Iterable):
        raise TypeError(f"operations must be a list or a mapping, whose order numbers them; got {operations!r}")
    listed = [operations] if isinstance(operations, str) else operations
    pairs = listed.items() if isinstance(listed, Mapping) else ((_name_of(each), each) for each in listed)
    found: dict[str, Operation] = {}
    for name, operation in pairs:
        if name in found:
            raise ValueError(f"operations has two called {name!r}: drop one, or name them in a mapping")
        if isinstance(operation, str) and operation not in BUILT_IN:
            raise ValueError(f"operations: {operation!r} is none of {', '.join(BUILT_IN)}")
        found[name] = BUILT_IN[operation] if isinstance(operation, str) else operation
        if not callable(found[name]):
            raise TypeError(f"operations must be functions or built-in names, got {operation!r}")
    if not found:
        raise ValueError("operations must hold at least one operation")
    return found


def _name_of(operation: Operation | str) -> str:
    if isinstance(operation, str):
        return operation
    built_in = (name for name, known in BUILT_IN.items() if known is operation)
    return next(built_in, getattr(operation, "__name__", type(operation).__name__))
