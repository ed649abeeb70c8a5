"""The first pass over a set: it decodes every picture once, to check, measure and, where they fit, keep them."""

import hashlib
import json
import math
import multiprocessing
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from PIL import Image

from automl_gym.runs import Progress, process_pool

from .image_set import ImageSet, MemoryImageSet, StreamedImageSet
from .pictures import Decoded, FilePictures, Pictures, Shape
from .source import Source

CHUNK_BYTES = 2**22
FILES_FOR_PROCESSES = 8000  # fewer small files are decoded in about the time that processes take to start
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
        digest = hashlib.sha256(json.dumps([self.classes, self.shape]).encode() + source.labels.tobytes())
        histogram = np.zeros((channels, 256), np.int64)
        with Progress("Reading pictures", len(source), show=size >= BYTES_FOR_PROGRESS) as progress:
            for chunk in decode_in_chunks(source.pictures, self.shape):
                if keep:
                    pixels[progress.done : progress.done + len(chunk.pixels)] = chunk.pixels
                digest.update(chunk.pixels.data)
                histogram += level_counts(chunk.pixels)
                self.resized += chunk.resized
                self.problems += chunk.problems
                progress.advance(len(chunk.pixels))
        facts: dict[str, Any] = {
            "labels": torch.from_numpy(source.labels),
            "classes": self.classes,
            "shape": self.shape,
            "fingerprint": f"{len(source)} images of {channels}x{height}x{width}, digest {digest.hexdigest()[:16]}",
            **statistics(histogram),
        }
        if not keep:
            return StreamedImageSet(pictures=source.pictures, **facts)
        self.memory -= size
        return MemoryImageSet(pixels=torch.from_numpy(pixels), **facts)


def decode_in_chunks(pictures: Pictures, shape: Shape) -> Iterator[Decoded]:
    """In order, with as many workers as torch has threads, and only a few chunks ahead of the caller."""
    workers = torch.get_num_threads() if pictures.thread_safe else 1
    step = max(1, min(CHUNK_BYTES // math.prod(shape), len(pictures) // (4 * workers)))
    chunks = (pictures.subset(np.arange(at, min(at + step, len(pictures)))) for at in range(0, len(pictures), step))
    if workers == 1:
        yield from (chunk.decode(shape) for chunk in chunks)
        return
    with decoding_pool(pictures, workers) as pool:
        ahead: deque[Future[Decoded]] = deque()
        for chunk in chunks:
            ahead.append(pool.submit(chunk.decode, shape))
            if len(ahead) > 2 * workers:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def decoding_pool(pictures: Pictures, workers: int) -> Executor:
    """Threads suit large pictures. For a small one most of the work is Python's, which only processes share out."""
    many_files = isinstance(pictures, FilePictures) and len(pictures) >= FILES_FOR_PROCESSES
    if many_files and not multiprocessing.current_process().daemon:  # a daemon may have no children
        return process_pool(workers)
    return ThreadPoolExecutor(workers)


def level_counts(pixels: np.ndarray) -> np.ndarray:
    """`[C, 256]` from uint8 `[n, H, W, C]`. Pillow counts several times faster than NumPy does."""
    count, height, width, channels = pixels.shape
    strip = Image.frombytes("L" if channels == 1 else "RGB", (height * width, count), pixels.data)
    return np.reshape(strip.histogram(), (channels, 256))


def statistics(histogram: np.ndarray) -> dict[str, torch.Tensor]:
    levels = np.arange(256) / 255
    shares = histogram / histogram.sum(axis=1, keepdims=True)
    mean = shares @ levels
    std = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1))
    std[std == 0] = 1  # standardising divides by it
    return {"mean": torch.from_numpy(mean).float(), "std": torch.from_numpy(std).float()}
