"""Data that the caller holds already: a pair of sequences or a torch Dataset."""

import os
from collections.abc import Hashable, Iterable, Sized
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from .labelled import LabelledPictures
from .pictures import ArrayPictures, FilePictures, Pictures
from .preparation import as_picture
from .reading import UnreadableImage, refuse_broken

MAX_CLASSES = 1_000_000
ITEMS_READ_TWICE = 16  # a random flip passes for no transform once in 65,536 times


def from_pair(images: Any, labels: Any, argument: str) -> LabelledPictures:
    """`images` are paths or a uint8 array, and `labels` are integers or text."""
    pictures = as_pictures(images, argument)
    return LabelledPictures(pictures, *numbered(labels, len(pictures), argument))


def as_pictures(images: Any, argument: str) -> Pictures:
    if isinstance(images, str | os.PathLike):
        raise ValueError(f"{argument}'s images must be a sequence of paths, but are the single path {images}")
    if isinstance(images, Iterable) and not isinstance(images, Sized):  # as from Path.glob
        images = list(images)
    if isinstance(images, Iterable) and isinstance(next(iter(images), None), str | os.PathLike):
        return FilePictures([os.fspath(path) for path in images])
    pixels = as_uint8(images, f"{argument}'s images")
    if pixels.ndim == 3:
        pixels = pixels[..., None]
    if pixels.ndim != 4 or pixels.shape[3] not in (1, 3) or not pixels.size:
        hint = ". For [n, C, H, W], move the channels last" if pixels.shape[1:2] in ((1,), (3,)) else ""
        raise ValueError(
            f"{argument}'s images must be [n, H, W, C] with 1 or 3 channels and n > 0, got {list(pixels.shape)}{hint}"
        )
    return ArrayPictures.of(pixels)


def as_array(values: Any) -> np.ndarray:
    return values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)


def as_uint8(images: Any, name: str) -> np.ndarray:
    pixels = as_array(images)
    if pixels.dtype != np.uint8:
        raise ValueError(
            f"{name} must be uint8, from 0 to 255, got {pixels.dtype}. Pictures are augmented first and "
            "standardised afterwards, so leave out ToTensor, Normalize and any other scaling"
        )
    return pixels


def numbered(values: Any, count: int, argument: str) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """int64 labels and, if they were text, the classes' names."""
    labels = as_array(values)
    if labels.shape == (count,) and labels.dtype.kind in "UOT":
        if wrong := [row for row, label in enumerate(values) if not (isinstance(label, str) and label.strip())]:
            raise ValueError(f"{argument}'s labels must be all text or all integers, but label {wrong[0]} is no name")
        names, numbers = np.unique(labels.astype(str), return_inverse=True)
        return numbers.astype(np.int64), tuple(names.tolist())
    if labels.shape != (count,) or labels.dtype.kind not in "iub":
        raise ValueError(
            f"{argument}'s labels must be {count} integers or names, one for each image, "
            f"got {labels.dtype} {list(labels.shape)}"
        )
    if labels.min() < 0 or labels.max() >= MAX_CLASSES:
        raise ValueError(
            f"{argument}'s labels must be from 0 to {MAX_CLASSES - 1:,}, got {labels.min()} to {labels.max()}"
        )
    return labels.astype(np.int64), None


@dataclass(frozen=True)
class DatasetPictures(Pictures):
    """Some rows of a Dataset of (picture, label), or of a list of those."""

    dataset: Any
    rows: np.ndarray
    argument: str
    repeatable: bool = True
    thread_safe = False

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, indices: np.ndarray) -> DatasetPictures:
        return replace(self, rows=self.rows[indices])

    def open(self, index: int) -> AbstractContextManager[Image.Image]:
        return nullcontext(read_item(self.dataset, int(self.rows[index]), self.argument)[0])

    def origins(self) -> list[Hashable]:
        dataset, rows = self.dataset, self.rows
        while isinstance(dataset, torch.utils.data.Subset):
            rows, dataset = np.asarray(dataset.indices)[rows], dataset.dataset
        return [(id(dataset), row) for row in rows.tolist()]


def from_dataset(dataset: Any, argument: str, memory: int) -> LabelledPictures:
    """Reads every item for its label, and keeps the items meanwhile for as long as they fit in `memory` bytes."""
    if len(dataset) == 0:
        raise ValueError(f"{argument} is empty")
    kept, values, problems = [], [], []
    for row in range(len(dataset)):
        try:
            image, label = read_item(dataset, row, argument)
        except UnreadableImage as error:
            problems.append(str(error))
            continue
        values.append(label)
        memory -= 4 * image.height * image.width
        if memory >= 0 or row < ITEMS_READ_TWICE:
            kept.append((image, label))
    refuse_broken(problems)
    labels, names = numbered(values, len(values), argument)
    repeatable = all(
        image.tobytes() == read_item(dataset, row, argument)[0].tobytes()
        for row, (image, _) in enumerate(kept[:ITEMS_READ_TWICE])
    )
    items = kept if repeatable and memory >= 0 else dataset
    pictures = DatasetPictures(items, np.arange(len(labels)), argument, repeatable)
    return LabelledPictures(pictures, labels, names or class_names(dataset, labels))


def read_item(dataset: Any, row: int, argument: str) -> tuple[Image.Image, Any]:
    """The item's picture and its label."""
    name = f"{argument}[{row}]"
    try:
        item = dataset[row]
        if not isinstance(item, tuple | list) or len(item) != 2:
            raise ValueError(f"{name} must be a pair (image, label), got {type(item).__name__}")
        return item_picture(item[0], name), as_array(item[1]).squeeze().tolist()
    except OSError as error:
        raise UnreadableImage(f"{name}: {error}") from error


def item_picture(image: Any, name: str) -> Image.Image:
    """From a PIL image, a uint8 tensor `[C, H, W]`, or a uint8 array `[H, W, C]` or `[H, W]`."""
    if isinstance(image, Image.Image):
        image.load()
        return image
    pixels = as_uint8(image, f"{name}'s image")
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    elif pixels.ndim == 3 and len(pixels) in (1, 3) and (torch.is_tensor(image) or pixels.shape[2] not in (1, 3)):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3):
        raise ValueError(f"{name}'s image must have 1 or 3 channels, got the shape {list(pixels.shape)}")
    return as_picture(pixels)


def class_names(dataset: Any, labels: np.ndarray) -> tuple[str, ...] | None:
    """The Dataset's `classes`, as torchvision's have, where its labels still index them."""
    while isinstance(dataset, torch.utils.data.Subset):
        dataset = dataset.dataset
    names = getattr(dataset, "classes", None)
    if not isinstance(names, list | tuple) or getattr(dataset, "target_transform", None) or labels.max() >= len(names):
        return None
    return tuple(map(str, names))
