"""Pictures that have not been read yet. Decoding processes import this module, so it keeps clear of torch."""

import abc
import functools
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from .preparation import Preparation, as_picture
from .reading import UnreadableImage, as_shown, opened


class Decoded(NamedTuple):
    pixels: np.ndarray  # uint8 [n, H, W, C]
    resized: int  # how many had another size
    problems: dict[int, str]  # a message for each row that could not be read, and is black


class Pictures(abc.ABC):
    """A sequence of pictures of any sizes."""

    thread_safe = True
    repeatable = True  # whether reading one twice gives the same pixels

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def subset(self, indices: np.ndarray) -> Pictures: ...

    @abc.abstractmethod
    def open(self, index: int) -> AbstractContextManager[Image.Image]:
        """One picture as it is stored. Raises `UnreadableImage`."""

    @abc.abstractmethod
    def origins(self) -> list[Hashable]:
        """Where each picture comes from, such that the same picture has the same origin in any sequence."""

    def files(self) -> Sequence[str] | None:
        """The pictures' paths, if they come from files."""
        return None

    def measure[Measure](self, measure: Callable[[Image.Image], Measure]) -> Iterator[Measure]:
        """Of each picture that can be read. Decoding names the others."""
        for index in range(len(self)):
            with suppress(UnreadableImage), self.open(index) as image:
                yield measure(image)

    def decode(self, preparation: Preparation) -> Decoded:
        channels, height, width = preparation.shape
        pixels = np.zeros((len(self), height, width, channels), np.uint8)
        resized, problems = 0, {}
        for index, row in enumerate(pixels):
            try:
                with self.open(index) as image:
                    large = preparation.draft(image)
                    shown = as_shown(image, preparation.levels)
            except UnreadableImage as error:
                problems[index] = str(error)
                continue
            row.data.cast("B")[:] = preparation.fit(shown).tobytes()
            resized += large or shown.size != (width, height)
        return Decoded(pixels, resized, problems)


@dataclass(frozen=True)
class FilePictures(Pictures):
    paths: Sequence[str]

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, indices: np.ndarray) -> FilePictures:
        return FilePictures([self.paths[index] for index in indices.tolist()])

    def open(self, index: int) -> AbstractContextManager[Image.Image]:
        return opened(self.paths[index])

    def files(self) -> Sequence[str]:
        return self.paths

    def origins(self) -> list[Hashable]:
        real_folder = functools.cache(os.path.realpath)  # resolving every file of a large set would take a minute
        return [(real_folder(folder + sep), name) for folder, sep, name in (p.rpartition(os.sep) for p in self.paths)]


@dataclass(frozen=True)
class ArrayPictures(Pictures):
    """Some rows of a uint8 array `[n, H, W, C]`, which may be mapped from disk."""

    array: np.ndarray
    rows: np.ndarray
    paths: Sequence[str] | None = None  # of all its rows, if it was decoded from files
    centre: float = 1.0  # the share of each side that was kept then

    @classmethod
    def of(cls, array: np.ndarray) -> ArrayPictures:
        return cls(array, np.arange(len(array)))

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, indices: np.ndarray) -> ArrayPictures:
        return replace(self, rows=self.rows[indices])

    def open(self, index: int) -> AbstractContextManager[Image.Image]:
        return nullcontext(as_picture(self.array[self.rows[index]]))

    def files(self) -> Sequence[str] | None:
        return self.paths and [self.paths[row] for row in self.rows.tolist()]

    def origins(self) -> list[Hashable]:
        return (self.array.ctypes.data + self.rows * self.array.strides[0]).tolist()

    def decode(self, preparation: Preparation) -> Decoded:
        channels, height, width = preparation.shape
        if self.array.shape[1:] == (height, width, channels) and preparation.centre == self.centre:
            return Decoded(np.ascontiguousarray(self.array[self.rows]), 0, {})
        return super().decode(preparation)


@dataclass(frozen=True)
class JoinedPictures(Pictures):
    """Some rows of one sequence followed by another."""

    first: Pictures
    second: Pictures
    rows: np.ndarray

    @property
    def thread_safe(self) -> bool:  # type: ignore[override]
        return self.first.thread_safe and self.second.thread_safe

    @property
    def repeatable(self) -> bool:  # type: ignore[override]
        return self.first.repeatable and self.second.repeatable

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, indices: np.ndarray) -> JoinedPictures:
        return JoinedPictures(self.first, self.second, self.rows[indices])

    def open(self, index: int) -> AbstractContextManager[Image.Image]:
        row = int(self.rows[index])
        return self.first.open(row) if row < len(self.first) else self.second.open(row - len(self.first))

    def origins(self) -> list[Hashable]:
        both = self.first.origins() + self.second.origins()
        return [both[row] for row in self.rows.tolist()]


def joined(first: Pictures, second: Pictures) -> Pictures:
    if isinstance(first, FilePictures) and isinstance(second, FilePictures):  # files can be decoded by processes
        return FilePictures([*first.paths, *second.paths])
    return JoinedPictures(first, second, np.arange(len(first) + len(second)))
