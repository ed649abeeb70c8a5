"""The first pass over a set: it decodes every picture once, to check, measure and, where they fit, keep them."""

import json
import math
from typing import Any

import numpy as np
import torch
import xxhash
from PIL import Image

from automl_gym.runs import Progress

from .image_set import ImageSet, MemoryImageSet, StreamedImageSet
from .parallel import choose_workers, decode_in_chunks
from .pictures import Shape
from .source import Source

ROWS_MEASURED = 32  # of each image, evenly spaced, for the mean and deviation
BYTES_FOR_PROGRESS = 2**28


class FirstPass:
    """Turns sources into sets of one shape, and counts across them the pictures that were resized or broken."""

    def __init__(self, shape: Shape, classes: tuple[str, ...], memory: int) -> None:
        self.shape, self.classes, self.memory = shape, classes, memory
        self.resized = 0
        self.problems: list[str] = []

    def read(self, source: Source) -> ImageSet:
        channels, height, width = self.shape
        size = len(source) * math.prod(self.shape)
        keep = source.pictures.repeatable and size <= self.memory
        pixels = np.empty((len(source) if keep else 0, height, width, channels), np.uint8)
        digest = xxhash.xxh3_64(json.dumps([self.classes, self.shape]).encode() + source.labels.tobytes())
        histogram = np.zeros((channels, 256), np.int64)
        workers = choose_workers(source.pictures, self.shape)
        with Progress("Reading pictures", len(source), show=size >= BYTES_FOR_PROGRESS) as progress:
            for chunk in decode_in_chunks(source.pictures, self.shape, workers):
                if keep:
                    pixels[progress.done : progress.done + len(chunk.pixels)] = chunk.pixels
                digest.update(chunk.pixels.data)
                histogram += level_counts(chunk.pixels[:, :: max(1, height // ROWS_MEASURED)])
                self.resized += chunk.resized
                self.problems += chunk.problems
                progress.advance(len(chunk.pixels))
        facts: dict[str, Any] = {
            "labels": torch.from_numpy(source.labels),
            "classes": self.classes,
            "shape": self.shape,
            "fingerprint": f"{len(source)} images of {channels}x{height}x{width}, digest {digest.hexdigest()}",
            **statistics(histogram),
        }
        if not keep:
            return StreamedImageSet(pictures=source.pictures, threads=workers.threads, **facts)
        self.memory -= size
        return MemoryImageSet(pixels=torch.from_numpy(pixels), **facts)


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
