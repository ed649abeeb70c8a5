"""Labelling new pictures: files are decoded a few batches ahead, so memory does not follow their number."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from automl_gym.data import Preparation, prepare_files
from automl_gym.data.files import walk_images

MAX_BATCH = 256
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**18, 2**23  # a CPU is quickest while the activations fit in its cache

Picture = str | Image.Image | np.ndarray


@dataclass(frozen=True, slots=True)
class Prediction:
    file: str | None  # None for a picture that was given in memory
    label: str | None = None
    confidence: float | None = None  # the label's probability
    problem: str | None = None  # why the file could not be read


def predict_pictures(
    probabilities: Callable[[Tensor], Tensor],
    pictures: Any,
    preparation: Preparation,
    classes: Sequence[str],
    device: torch.device,
) -> Iterator[Prediction]:
    """`probabilities` maps uint8 [B, C, H, W] on `device` to [B, classes]."""
    pixels_at_once = CPU_BATCH_PIXELS if device.type == "cpu" else GPU_BATCH_PIXELS
    batch_size = min(math.ceil(pixels_at_once / math.prod(preparation.shape[1:])), MAX_BATCH)
    prepared = _prepared(find_pictures(pictures), preparation)
    while batch := list(islice(prepared, batch_size)):
        results: Iterator[tuple[float, int]] = iter(())
        if readable := [pixels for _, pixels in batch if not isinstance(pixels, str)]:
            best = probabilities(torch.from_numpy(np.stack(readable)).to(device).permute(0, 3, 1, 2)).max(1)
            results = zip(best.values.tolist(), best.indices.tolist(), strict=True)
        for file, pixels in batch:
            if isinstance(pixels, str):
                yield Prediction(file, problem=pixels)
            else:
                confidence, label = next(results)
                yield Prediction(file, classes[label], confidence)


def find_pictures(source: Any) -> list[Picture]:
    """In the order given, with each folder's files in place of the folder."""
    if isinstance(source, str | os.PathLike):
        return list(_files(os.fspath(source)))
    if isinstance(source, Image.Image):
        return [source]
    if isinstance(source, np.ndarray) and source.ndim != 4:
        if source.dtype != np.uint8 or source.ndim < 2 or source.shape[2:] not in ((), (1,), (3,), (4,)):
            raise ValueError(f"an array must be uint8 [h, w] or [h, w, C], got {source.dtype} {list(source.shape)}")
        return [source]
    if isinstance(source, Tensor | bytes) or not isinstance(source, Iterable):
        raise TypeError(
            f"pictures must be files, folders, PIL images or arrays, got {type(source).__name__}. "
            "For a tensor, call the classifier itself"
        )
    return [picture for each in source for picture in find_pictures(each)]


def _files(path: str) -> list[str]:
    if not Path(path).exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    files = list(walk_images(path)) if Path(path).is_dir() else [path]
    if not files:
        raise ValueError(f"there are no pictures in {path}")
    return files


def _prepared(pictures: list[Any], preparation: Preparation) -> Iterator[tuple[str | None, np.ndarray | str]]:
    """Each picture's file, and its pixels [H, W, C] or why it cannot be read."""
    for are_files, group in groupby(pictures, lambda picture: isinstance(picture, str)):
        if are_files:
            files = list(group)
            yield from zip(files, prepare_files(files, preparation), strict=True)
        else:
            yield from ((None, preparation.prepare(picture)) for picture in group)
