"""Pictures that have not been read yet. Decoding processes import this module, so it keeps clear of torch."""

import abc
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from .reading import UnreadableImage, as_shown, opened, shown_size

Shape = tuple[int, int, int]  # channels, height, width


class Decoded(NamedTuple):
    pixels: np.ndarray  # uint8 [n, H, W, C]
    resized: int  # how many had another size
    problems: list[str]  # one message for each that could not be read


class Pictures(abc.ABC):
    """A sequence of pictures of any sizes."""

    thread_safe = True
    repeatable = True  # whether reading one twice gives the same pixels

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def subset(self, indices: np.ndarray) -> "Pictures": ...

    @abc.abstractmethod
    def shapes(self) -> list[Shape]:
        """The shape of each picture that can be opened."""

    @abc.abstractmethod
    def picture(self, index: int, shape: Shape) -> tuple[Image.Image, bool]:
        """One picture, at least fine enough to be fitted to `shape`, and whether it has that size of its own."""

    def decode(self, shape: Shape) -> Decoded:
        """All the pictures, each scaled to cover `shape` and cropped at its centre."""
        channels, height, width = shape
        pixels = np.zeros((len(self), height, width, channels), np.uint8)
        mode = "L" if channels == 1 else "RGB"
        resized, problems = 0, []
        for index, row in enumerate(pixels):
            try:
                image, fits = self.picture(index, shape)
            except UnreadableImage as error:
                problems.append(str(error))
                continue
            if image.size != (width, height):
                image = fitted(image, height, width)
            row.data.cast("B")[:] = (image if image.mode == mode else image.convert(mode)).tobytes()
            resized += not fits
        return Decoded(pixels, resized, problems)


@dataclass(frozen=True)
class FilePictures(Pictures):
    paths: Sequence[str]

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, indices: np.ndarray) -> "FilePictures":
        return FilePictures([self.paths[index] for index in indices.tolist()])

    def shapes(self) -> list[Shape]:
        shapes = []
        for path in self.paths:
            with suppress(UnreadableImage), opened(path) as image:  # decoding names it, with all the others
                shapes.append((3, *shown_size(image)))
        return shapes

    def picture(self, index: int, shape: Shape) -> tuple[Image.Image, bool]:
        with opened(self.paths[index]) as image:
            # A large JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            enough = max(shape[1:])
            if large := min(image.size) >= 2 * enough:
                image.draft(None, (enough, enough))
            image.load()  # while the file is open
            shown = as_shown(image)
            return shown, not large and (shown.height, shown.width) == shape[1:]


@dataclass(frozen=True)
class ArrayPictures(Pictures):
    """Some rows of a uint8 array `[n, H, W, C]`, which may be mapped from disk."""

    array: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, indices: np.ndarray) -> "ArrayPictures":
        return ArrayPictures(self.array, self.rows[indices])

    def shapes(self) -> list[Shape]:
        _, height, width, channels = self.array.shape
        return [(channels, height, width)] * len(self)

    def picture(self, index: int, shape: Shape) -> tuple[Image.Image, bool]:
        pixels = self.array[self.rows[index]]
        return as_picture(pixels), pixels.shape[:2] == shape[1:]

    def decode(self, shape: Shape) -> Decoded:
        if self.array.shape[1:] == (*shape[1:], shape[0]):
            return Decoded(np.ascontiguousarray(self.array[self.rows]), 0, [])
        return super().decode(shape)


def as_picture(pixels: np.ndarray) -> Image.Image:
    """From uint8 `[H, W, 1]` or `[H, W, 3]`."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def fitted(image: Image.Image, height: int, width: int) -> Image.Image:
    """Crops at whole pixels, unlike `ImageOps.fit`, so that a picture of the right scale is not blurred."""
    scale = min(image.width / width, image.height / height)
    across, down = max(1, round(width * scale)), max(1, round(height * scale))
    left, top = (image.width - across) // 2, (image.height - down) // 2
    centre = image.crop((left, top, left + across, top + down))
    return centre if centre.size == (width, height) else centre.resize((width, height), Image.Resampling.BILINEAR)
