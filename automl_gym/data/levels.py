"""Pictures of more than 8 bits a sample, and the one scale on which a set of them is brought to 8."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image


class Levels(NamedTuple):
    """The samples that become 0 and 255."""

    black: float
    white: float


FULL_RANGE = Levels(0, 65535)


def is_deep(image: Image.Image) -> bool:
    """Whether there are over 8 bits in a sample. Pillow gives such colour as 8 bits, so ask before it is loaded."""
    if image.mode[0] in "IF":
        return True
    tiles = getattr(image, "tile", None)
    if tiles and image.format == "TIFF":
        return max(image.tag_v2.get(ExifTags.Base.BitsPerSample, (8,))) > 8  # type: ignore[attr-defined]
    return bool(tiles) and image.format == "PNG" and ";16" in tiles[0].args  # type: ignore[index]


def deep_samples(image: Image.Image) -> np.ndarray:
    """`[H, W, C]` with all their bits, of a picture that `is_deep`. An alpha channel is the last."""
    if image.mode[0] in "IF":
        return np.asarray(image)[..., None]
    file = image.fp  # type: ignore[attr-defined]
    file.seek(0)
    if image.format == "PNG":
        import imagecodecs

        return imagecodecs.png_decode(file.read())
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages[image.tell()].aspage()
        return np.moveaxis(page.asarray(), page.axes.index("S"), -1)


def colour_channels(samples: np.ndarray, mode: str) -> int:
    """How many of the samples' channels are not alpha."""
    return 4 if mode == "CMYK" else 1 if samples.shape[2] < 3 else 3


def extremes(image: Image.Image) -> tuple[float, float] | None:
    """The darkest and brightest sample of a deep picture. A lone dead or hot pixel does not count."""
    if not is_deep(image):
        return None
    samples = deep_samples(image)
    if _is_unit_float(samples):
        return None
    pixels = samples.reshape(-1, samples.shape[2])[:, : colour_channels(samples, image.mode)]
    neighbours = np.roll(pixels, 1, axis=0)
    darkest, brightest = np.maximum(pixels, neighbours).min().item(), np.minimum(pixels, neighbours).max().item()
    return min(darkest, brightest), max(darkest, brightest)


def choose_levels(ranges: Iterable[tuple[float, float] | None]) -> Levels | None:
    """From 0 to the white of the fewest bits that hold all the ranges: 255, 1023, 4095 and so on.

    Samples that go below 0, or that would fill under a quarter of that scale, as a thermal camera's do, are stretched.
    """
    known = [each for each in ranges if each is not None]
    if not known:
        return None
    darkest, brightest = min(low for low, _ in known), max(high for _, high in known)
    white = 2 ** max(8, int(brightest).bit_length()) - 1
    narrow = white > 255 and brightest - darkest < white / 4
    return Levels(darkest, brightest) if darkest < brightest and (darkest < 0 or narrow) else Levels(0, white)


def eight_bit(image: Image.Image, levels: Levels) -> Image.Image:
    """Scales a deep picture, which Pillow's own conversion would clip at 255. Floats from 0 to 1 keep that scale."""
    if image.mode[0] not in "IF" and levels == FULL_RANGE:
        return image
    samples = deep_samples(image)
    black, white = (0, 1) if _is_unit_float(samples) else levels
    if levels == FULL_RANGE and not 0 <= samples.min() <= samples.max() <= (1 if image.mode == "F" else white):
        black, white = choose_levels([extremes(image)]) or levels
    colours = colour_channels(samples, image.mode)
    scaled = np.rint((samples.astype(np.float32) - black) * (255 / (white - black))).clip(0, 255).astype(np.uint8)
    scaled[..., colours:] = samples[..., colours:] / 257
    if samples.shape[2] == 1 and "transparency" in image.info:
        scaled[samples == image.info["transparency"]] = 255
    mode = "CMYK" if image.mode == "CMYK" else ("L", "LA", "RGB", "RGBA")[samples.shape[2] - 1]
    return Image.frombytes(mode, scaled.shape[1::-1], scaled.tobytes())


def _is_unit_float(samples: np.ndarray) -> bool:
    if samples.dtype.kind != "f":
        return False
    if not np.isfinite(samples).all():
        raise ValueError("some of its samples are NaN or infinite")
    return bool(samples.min() >= 0 and samples.max() <= 1)
