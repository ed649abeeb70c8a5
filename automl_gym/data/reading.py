"""The one picture reader. Pillow decodes; this module makes of the result what a viewer would show."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

# Whatever its name says, a file is never handed to Pillow's other plug-ins, one of which runs Ghostscript.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width


class UnreadableImage(ValueError):
    """One or more files cannot be decoded. The message names each, with the cause."""


def read_image(path: str | Path) -> np.ndarray:
    """uint8 RGB `[H, W, 3]`: upright, 16 bits scaled, transparency on white, the first frame of an animation."""
    with opened(path) as image:
        return np.array(as_shown(image))


def read_images(paths: Iterable[str | Path]) -> list[np.ndarray]:
    """`read_image` of each file. If some are broken, one error names them all."""
    images, problems = [], []
    for path in paths:
        try:
            images.append(read_image(path))
        except UnreadableImage as error:
            problems.append(str(error))
    refuse_broken(problems)
    return images


def refuse_broken(problems: Sequence[str]) -> None:
    if problems:
        count = "1 picture" if len(problems) == 1 else f"{len(problems)} pictures"
        raise UnreadableImage(f"{count} cannot be read. Repair or remove:\n  " + "\n  ".join(problems))


@contextmanager
def opened(path: str | Path) -> Iterator[Image.Image]:
    """Opens a picture. Any failure to decode it within the block raises `UnreadableImage`."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except UnidentifiedImageError as error:
        raise UnreadableImage(f"{path}: not a picture in any of the formats {', '.join(FORMATS)}") from error
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise errors of many types on damaged bytes
        raise UnreadableImage(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def shown_size(image: Image.Image) -> tuple[int, int]:
    """Height and width once the picture is turned upright."""
    # Pillow turns a TIFF by itself.
    sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS
    return (image.width, image.height) if sideways else (image.height, image.width)


def as_shown(image: Image.Image) -> Image.Image:
    """The picture upright, in 8-bit RGB, on white."""
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":
        image = eight_bit_grey(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def eight_bit_grey(image: Image.Image) -> Image.Image:
    """Scales integers from 0 to 65,535 or floats from 0 to 1, which Pillow's own conversion would clip at 255."""
    levels = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not (levels.min() >= 0 and levels.max() <= white):
        raise ValueError(f"its grey levels run from {levels.min()} to {levels.max()}, outside 0 to {white}")
    grey = np.rint(levels.astype(np.float32) * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        grey[levels == image.info["transparency"]] = 255
    return Image.fromarray(grey)
