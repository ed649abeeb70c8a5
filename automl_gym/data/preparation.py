"""How a picture becomes pixels. Decoding processes import this module, so it keeps clear of torch."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from .levels import Levels
from .reading import as_shown, opened

Shape = tuple[int, int, int]  # channels, height, width
BILINEAR = Image.Resampling.BILINEAR


@dataclass(frozen=True)
class Preparation:
    """What was done to each picture of a set, and so what a model trained on it needs done to new ones."""

    shape: Shape
    resize: Literal["squash", "pad", "crop"] = "squash"
    levels: Levels | None = None  # for files of over 8 bits
    centre: float = 1.0  # the share of each side that is kept, before the resize

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"shape": list(self.shape), "levels": self.levels and list(self.levels)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Preparation:
        levels = stored["levels"] and Levels(*stored["levels"])
        return cls(**{**stored, "shape": tuple(stored["shape"]), "levels": levels})

    def prepare(self, picture: str | os.PathLike[str] | Image.Image | np.ndarray) -> np.ndarray:
        """uint8 `[H, W, C]` from a file, a PIL image, or a uint8 array `[h, w]`, `[h, w, 1]` or `[h, w, 3]`."""
        if isinstance(picture, str | os.PathLike):
            with opened(os.fspath(picture)) as image:
                self.draft(image)
                return self.prepare(image)
        fitted = self.fit(as_shown(as_picture(picture) if isinstance(picture, np.ndarray) else picture, self.levels))
        return np.array(fitted).reshape(*self.shape[1:], self.shape[0])

    def draft(self, image: Image.Image) -> bool:
        """Has a large JPEG decoded at a half, a quarter or an eighth of its size, which is several times faster."""
        enough = math.ceil(max(self.shape[1:]) / self.centre)
        if large := min(image.size) >= 2 * enough:
            image.draft(None, (enough, enough))
        return large

    def fit(self, image: Image.Image) -> Image.Image:
        """An 8-bit picture at this size and with these channels."""
        channels, height, width = self.shape
        if self.centre < 1:
            image = middle(image, image.width * self.centre, image.height * self.centre)
        if image.size != (width, height):
            image = {"squash": squashed, "pad": padded, "crop": cropped}[self.resize](image, width, height)
        mode = "L" if channels == 1 else "RGB"
        return image if image.mode == mode else image.convert(mode)


def as_picture(pixels: np.ndarray) -> Image.Image:
    """From uint8 `[H, W]`, `[H, W, 1]` or `[H, W, 3]`."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def squashed(image: Image.Image, width: int, height: int) -> Image.Image:
    return image.resize((width, height), BILINEAR)


def padded(image: Image.Image, width: int, height: int) -> Image.Image:
    """In the middle of black. `ImageOps.pad` fails on a picture so narrow that it would be under a pixel wide."""
    scale = min(width / image.width, height / image.height)
    across, down = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    left, top = (width - across) // 2, (height - down) // 2
    return squashed(image, across, down).crop((-left, -top, width - left, height - top))


def cropped(image: Image.Image, width: int, height: int) -> Image.Image:
    """Crops at whole pixels, unlike `ImageOps.fit`, so that a picture of the right scale is not blurred."""
    scale = min(image.width / width, image.height / height)
    return squashed(middle(image, width * scale, height * scale), width, height)


def middle(image: Image.Image, width: float, height: float) -> Image.Image:
    across, down = max(1, round(width)), max(1, round(height))
    left, top = (image.width - across) // 2, (image.height - down) // 2
    return image.crop((left, top, left + across, top + down))
