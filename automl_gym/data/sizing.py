"""Choosing the one preparation that all the pictures of a set get."""

import math
import statistics
from collections.abc import Sequence

import numpy as np
from PIL import Image

from .levels import Levels, choose_levels, extremes, is_deep
from .parallel import map_in_chunks
from .pictures import ArrayPictures, FilePictures, Pictures
from .preparation import Preparation
from .reading import shown_size
from .settings import DataSettings

LARGEST_KEPT_SIDE = 512
LARGEST_CHOSEN_SIDE = 224
SMALLEST_CHOSEN_SIDE = 32
LONGEST_CHOSEN_SIDE = 1024
SAMPLE = 128
LARGEST_STRETCH = 1.5  # by which `whole` squashes nine pictures in ten, against the set's usual proportions

Size = tuple[int, int]  # height, width


def choose_preparation(train: Pictures, others: Sequence[Pictures], settings: DataSettings) -> Preparation:
    """Goes by the training pictures. The others give the levels only if no training picture has over 8 bits."""
    sample = evenly_spaced(train)
    # If none opens, decoding is about to name them.
    sizes, greys = zip(*list(sample.measure(size_and_greyness)) or [((1, 1), False)], strict=True)
    channels = 1 if all(greys) and not isinstance(train, FilePictures) else 3
    stretches = np.log([width / height for height, width in sizes])
    usual = np.sort(stretches)[len(sizes) // 10 : len(sizes) - len(sizes) // 10].mean()
    resize = settings.resize
    if resize == "whole":
        resize = "pad" if np.quantile(abs(stretches - usual), 0.9) > math.log(LARGEST_STRETCH) else "squash"
    if settings.image_size is not None:
        size = given_size(settings.image_size)
    elif len(set(sizes)) == 1 and (max(sizes[0]) <= LARGEST_KEPT_SIDE or isinstance(train, ArrayPictures)):
        size = sizes[0]
    else:
        size = central_square(sizes) if resize == "crop" else common_size(sizes, math.exp(usual))
    if settings.white_level is not None:
        return Preparation((channels, *size), resize, Levels(0, int(settings.white_level)))
    return Preparation((channels, *size), resize, next(filter(None, map(measure_levels, [train, *others])), None))


def evenly_spaced(pictures: Pictures) -> Pictures:
    """A sample, since opening a small file costs about as much as decoding it."""
    return pictures.subset(np.linspace(0, len(pictures) - 1, min(SAMPLE, len(pictures))).astype(np.int64))


def size_and_greyness(image: Image.Image) -> tuple[Size, bool]:
    return shown_size(image), Image.getmodebase(image.mode) == "L"


def given_size(image_size: int | tuple[int, int]) -> Size:
    height, width = np.broadcast_to(image_size, 2).tolist()
    return height, width


def central_square(sizes: Sequence[Size]) -> Size:
    short_side = statistics.median_low(min(size) for size in sizes)
    side = min(max(short_side // 8 * 8, SMALLEST_CHOSEN_SIDE), LARGEST_CHOSEN_SIDE)
    return side, side


def common_size(sizes: Sequence[Size], proportion: float) -> Size:
    """`proportion` times as wide as high, in multiples of 8, with the pictures' usual area up to that of 224×224."""
    side = min(math.sqrt(statistics.median_low(map(math.prod, sizes))), LARGEST_CHOSEN_SIDE)
    height, width = (
        min(max(round(length / 8) * 8, SMALLEST_CHOSEN_SIDE), LONGEST_CHOSEN_SIDE)
        for length in (side / math.sqrt(proportion), side * math.sqrt(proportion))
    )
    return height, width


def measure_levels(pictures: Pictures) -> Levels | None:
    """One scale for all the pictures, if a sample of them has any with over 8 bits."""
    if isinstance(pictures, ArrayPictures) or not any(evenly_spaced(pictures).measure(is_deep)):
        return None
    return choose_levels(each for chunk in map_in_chunks(all_extremes, pictures, SAMPLE) for each in chunk)


def all_extremes(pictures: Pictures) -> list[tuple[float, float] | None]:
    return list(pictures.measure(extremes))
