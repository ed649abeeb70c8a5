"""The few things that a back end can do to a patch. Every operation is described in these terms."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from torch import Tensor

Values = float | np.ndarray


class Draws(NamedTuple):
    """What an operation may depend on: arrays that broadcast together, with one entry for each possible draw."""

    magnitude: np.ndarray  # from 0 (no change) to 1
    sign: np.ndarray  # -1 or 1
    axis: np.ndarray  # 0 or 1
    uniform: np.ndarray  # spread evenly over (0, 1)


class Source(IntEnum):
    """Where a patch's new pixels come from. `Blend` takes the first seven; the other primitives imply theirs."""

    BLACK = 0
    GREY = 1  # level 128
    COLOUR = 2  # one colour, drawn for the patch
    MEAN = 3  # the patch's mean luma
    LUMA = 4  # the patch in grey
    SMOOTH = 5  # the patch under Pillow's SMOOTH filter
    PARTNER = 6  # the same patch of another image, whose label is mixed in
    WARP = 7
    CURVE = 8
    EQUALIZE = 9
    NOTHING = 10


@dataclass(frozen=True, kw_only=True)
class Warp:
    """An affine resample about the patch's centre: nearest pixel, grey outside the patch.

    The pixel at (x, y) is read from (xx x + xy y + shift_x width, yx x + yy y + shift_y height).
    """

    xx: Values = 1.0
    xy: Values = 0.0
    yx: Values = 0.0
    yy: Values = 1.0
    shift_x: Values = 0.0
    shift_y: Values = 0.0


@dataclass(frozen=True)
class Curve:
    """A tone curve. `tones` ends in an axis of 256: what each level becomes, in every channel."""

    tones: np.ndarray


@dataclass(frozen=True)
class Equalize:
    """The tone curve that flattens each channel's histogram within the patch."""


@dataclass(frozen=True)
class Beta:
    """A weight drawn from Beta(alpha, alpha), or 1 - magnitude where each patch is given its own magnitude."""

    alpha: float


@dataclass(frozen=True)
class Blend:
    """`source + keep * (patch - source)`, inside a box at a drawn place whose sides are shares of the patch's."""

    source: Source
    keep: Values | Beta = 0.0
    height: Values = 1.0
    width: Values = 1.0


Primitive = Warp | Curve | Equalize | Blend
# From `Draws` to a primitive; or from uint8 patches [P, C, h, w], and magnitudes [P] if it takes them, to new patches.
Operation = Callable[..., Primitive | Tensor]
