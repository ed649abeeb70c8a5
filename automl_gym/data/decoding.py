"""The first pass over a set: it decodes every picture once, to check, measure and, where they fit, keep them."""

import json
import math
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import torch
import xxhash
from PIL import Image

from automl_gym.runs import Progress

from .image_set import ImageSet, MemoryImageSet, StreamedImageSet
from .labelled import LabelledPictures
from .parallel import choose_workers, decode_in_chunks
from .preparation import Preparation

ROWS_MEASURED = 32  # of each image, evenly spaced, for the mean and deviation
BYTES_FOR_PROGRESS = 2**28


class DecodedSet(NamedTuple):
    images: ImageSet
    digests: np.ndarray  # uint64 [n], of each picture's pixels


class FirstPass:
    """Turns labelled pictures into sets, and counts those that were resized or broken."""

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.resized = 0
        self.problems: list[str] = []

    def read(self, split: LabelledPictures, preparation: Preparation) -> DecodedSet:
        channels, height, width = shape = preparation.shape
        size = len(split) * math.prod(shape)
        keep = split.pictures.repeatable and size <= self.memory
        pixels = np.empty((len(split) if keep else 0, height, width, channels), np.uint8)
        digest = xxhash.xxh3_64(json.dumps([split.classes, shape]).encode() + split.labels.tobytes())
        digests: list[int] = []
        histogram = np.zeros((channels, 256), np.int64)
        workers = choose_workers(methodcaller("decode", preparation), split.pictures)
        with Progress("Reading pictures", len(split), show=size >= BYTES_FOR_PROGRESS) as progress:
            for chunk in decode_in_chunks(split.pictures, preparation, workers):
                if keep:
                    pixels[progress.done : progress.done + len(chunk.pixels)] = chunk.pixels
                digest.update(chunk.pixels.data)
                digests += map(xxhash.xxh3_64_intdigest, chunk.pixels)
                histogram += level_counts(chunk.pixels[:, :: max(1, height // ROWS_MEASURED)])
                self.resized += chunk.resized
                self.problems += chunk.problems.values()
                progress.advance(len(chunk.pixels))
        facts: dict[str, Any] = {
            "labels": torch.from_numpy(split.labels),
            "classes": split.classes,
            "files": split.pictures.files(),
            "preparation": preparation,
            "fingerprint": f"{len(split)} images of {channels}x{height}x{width}, digest {digest.hexdigest()}",
            **statistics(histogram),
        }
        images: ImageSet
        if keep:
            self.memory -= size
            images = MemoryImageSet(pixels=torch.from_numpy(pixels), **facts)
        else:
            images = StreamedImageSet(pictures=split.pictures, threads=workers.threads, **facts)
        return DecodedSet(images, np.array(digests, np.uint64))


def level_counts(pixels: np.ndarray) -> np.ndarray:
    """`[C, 256]` from uint8 `[n, H, W, C]`. Pillow counts several times faster than NumPy does."""
    count, height, width, channels = pixels.shape
    strip = Image.frombytes("L" if channels == 1 else "RGB", (height * width, count), np.ascontiguousarray(pixels).data)
    return np.reshape(strip.histogram(), (channels, 256))


def statistics(histogram: np.ndarray) -> dict[str, torch.Tensor]:
    levels = np.arange(256) / 255
    shares = histogram / histogram.sum(axis=1, keepdims=True)
    mean = shares @ levels
    std = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1))
    std[std == 0] = 1  # standardising divides by it
    return {"mean": torch.from_numpy(mean).float(), "std": torch.from_numpy(std).float()}
