"""The one shape that a set's pictures are brought to."""

import statistics
from numbers import Integral

import numpy as np

from .pictures import ArrayPictures, Pictures, Shape

MAX_IMAGE_SIZE = 4096
LARGEST_KEPT_SIDE = 512
LARGEST_CHOSEN_SIDE = 224
SMALLEST_CHOSEN_SIDE = 32
SAMPLE = 128


def check_image_size(image_size: int | None) -> None:
    if image_size is not None and not (isinstance(image_size, Integral) and 1 <= int(image_size) <= MAX_IMAGE_SIZE):
        raise ValueError(f"image_size must be a whole number from 1 to {MAX_IMAGE_SIZE}, got {image_size!r}")


def choose_shape(pictures: Pictures, image_size: int | None) -> Shape:
    """`image_size` square, else the size that the pictures share, else a square near their usual short side.

    It goes by an evenly spaced sample, since opening a small file costs about as much as decoding it.
    """
    sample = np.linspace(0, len(pictures) - 1, min(SAMPLE, len(pictures))).astype(np.int64)
    shapes = pictures.subset(sample).shapes() or [(3, 1, 1)]  # if none opens, decoding is about to name them
    channels = max(shape[0] for shape in shapes)
    if image_size is not None:
        return channels, int(image_size), int(image_size)
    sizes = [shape[1:] for shape in shapes]
    if len(set(sizes)) == 1 and (max(sizes[0]) <= LARGEST_KEPT_SIDE or isinstance(pictures, ArrayPictures)):
        return channels, *sizes[0]
    short_side = statistics.median_low(min(size) for size in sizes)
    side = min(max(short_side // 8 * 8, SMALLEST_CHOSEN_SIDE), LARGEST_CHOSEN_SIDE)
    return channels, side, side
