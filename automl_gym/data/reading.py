"""The one picture reader. Pillow decodes; this module makes of the result what a viewer would show."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from .levels import FULL_RANGE, Levels, choose_levels, eight_bit, extremes, is_deep

# Whatever its name says, a file is never handed to Pillow's other plug-ins, one of which runs Ghostscript.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
HEIC_SUFFIXES = (".heic", ".heif")
SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width


class UnreadableImage(ValueError):
    """One or more files cannot be decoded. The message names each, with the cause."""


def read_image(path: str | Path, levels: Levels | None = None) -> np.ndarray:
    """uint8 RGB `[H, W, 3]`: upright, 16 bits scaled, transparency on white, the first frame of an animation."""
    with opened(path) as image:
        shown = as_shown(image, levels)
        return np.array(shown if shown.mode == "RGB" else shown.convert("RGB"))


def refuse_broken(problems: Sequence[str]) -> None:
    if problems:
        count = "1 picture" if len(problems) == 1 else f"{len(problems)} pictures"
        raise UnreadableImage(f"{count} cannot be read. Repair or remove:\n  " + "\n  ".join(problems))


@functools.cache
def known_formats() -> tuple[str, ...]:
    """HEIF is among them where the `heic` extra is installed."""
    try:
        import pillow_heif
    except ModuleNotFoundError:
        return FORMATS
    pillow_heif.register_heif_opener()
    return (*FORMATS, "HEIF")


def identified(file: str | Path | BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:  # importing the HEIF plug-in takes as long as decoding 500 small pictures
        return Image.open(file, formats=known_formats())


@contextmanager
def opened(file: str | Path | BinaryIO, name: str | None = None) -> Iterator[Image.Image]:
    """Opens a picture. Any failure to decode it within the block raises `UnreadableImage`."""
    path = name or file
    try:
        with identified(file) as image:
            yield image
    except UnidentifiedImageError as error:
        formats = known_formats()
        if "HEIF" not in formats and str(path).lower().endswith(HEIC_SUFFIXES):
            raise UnreadableImage(f'{path}: HEIC needs an extra: pip install "automl-gym[heic]"') from error
        raise UnreadableImage(f"{path}: not a picture in any of the formats {', '.join(formats)}") from error
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise errors of many types on damaged bytes
        raise UnreadableImage(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def shown_size(image: Image.Image) -> tuple[int, int]:
    """Height and width once the picture is turned upright."""
    # Pillow turns a TIFF by itself.
    sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS
    return (image.width, image.height) if sideways else (image.height, image.width)


def as_shown(image: Image.Image, levels: Levels | None = None) -> Image.Image:
    """The picture upright, in 8-bit grey or RGB, on white. `levels` scale a deep picture; without them, its bits do."""
    shown = image
    if is_deep(image):
        shown = eight_bit(image, levels or choose_levels([extremes(image)] if image.mode == "I" else []) or FULL_RANGE)
    shown.load()
    if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) != 1:
        shown.getexif()[ExifTags.Base.Orientation] = orientation
        shown = ImageOps.exif_transpose(shown)
    if shown.has_transparency_data:
        shown = Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown.convert("RGBA"))
    return shown if shown.mode in ("L", "RGB") else shown.convert("RGB")
