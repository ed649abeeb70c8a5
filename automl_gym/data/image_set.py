"""Labelled images of one shape, served in batches."""

import abc
import copy
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import torch
import xxhash

from .labelled import LabelledPictures
from .pictures import ArrayPictures, Decoded, Pictures
from .preparation import Preparation, Shape
from .reading import refuse_broken

Indices = torch.Tensor | np.ndarray | Sequence[int]
HINTS_KEPT = 2  # the batch about to be taken, and the one after it


@dataclass(kw_only=True, eq=False)
class ImageSet(abc.ABC):
    """Held in memory or streamed: both give the same pixels, statistics and fingerprint."""

    labels: torch.Tensor = field(repr=False)  # int64 [n], indices into `classes`, on `device`
    classes: tuple[str, ...]
    preparation: Preparation
    mean: torch.Tensor  # float32 [C], on a scale from 0 to 1, on the CPU
    std: torch.Tensor
    fingerprint: str  # changes with any pixel, label or class name
    files: Sequence[str] | None = field(default=None, repr=False)  # each image's path, if they come from files

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> Shape:
        return self.preparation.shape

    @property
    def device(self) -> torch.device:
        return self.labels.device

    def take(self, indices: Indices) -> torch.Tensor:
        """A new uint8 batch `[B, C, H, W]`, channels-last, on `device`."""
        rows = self._gather(torch.as_tensor(indices, dtype=torch.int64))
        return rows.to(self.device, non_blocking=self.device.type == "cuda").permute(0, 3, 1, 2)

    def prefetch(self, indices: Indices) -> None:  # noqa: B027
        """A hint that these very indices will be taken next. It changes no result."""

    def to(self, device: str | torch.device) -> Self:
        """The same set, delivering its batches and labels on `device`."""
        moved = copy.copy(self)
        moved.labels = self.labels.to(device)
        return moved

    def subset(self, indices: Indices) -> Self:
        """These images, in this order. It keeps the whole set's `mean` and `std`, so that a model sees no change."""
        rows = torch.as_tensor(indices).cpu()
        rows = torch.arange(len(self))[rows if rows.dtype == torch.bool else rows.long()]
        digest = xxhash.xxh3_64_hexdigest(rows.numpy().data)
        fingerprint = f"{len(rows)} images, choice {digest}, of {self.fingerprint}"
        files = self.files and [self.files[row] for row in rows.tolist()]
        return replace(self, labels=self.labels[rows], fingerprint=fingerprint, files=files, **self._rows(rows))

    def in_memory(self) -> MemoryImageSet:
        """The same set, with every image decoded once and for all."""
        facts = {field.name: getattr(self, field.name) for field in fields(ImageSet)}
        return MemoryImageSet(pixels=self.take(range(len(self))).permute(0, 2, 3, 1), **facts)

    def labelled_pictures(self) -> LabelledPictures:
        return LabelledPictures(self._pictures(), self.labels.numpy(force=True), self.classes)

    @abc.abstractmethod
    def _rows(self, rows: torch.Tensor) -> dict[str, Any]:
        """The fields that hold the images, for only these rows."""

    @abc.abstractmethod
    def _pictures(self) -> Pictures: ...

    @abc.abstractmethod
    def _gather(self, indices: torch.Tensor) -> torch.Tensor:
        """uint8 `[B, H, W, C]`."""


@dataclass(kw_only=True, eq=False)
class MemoryImageSet(ImageSet):
    pixels: torch.Tensor = field(repr=False)  # uint8 [n, H, W, C]

    def to(self, device: str | torch.device) -> Self:
        """Moves the images too, unless they would take more than a quarter of a GPU's free memory."""
        moved = super().to(device)
        if moved.device.type != "cuda" or self.pixels.nbytes <= torch.cuda.mem_get_info(moved.device)[0] // 4:
            moved.pixels = self.pixels.to(device)
        return moved

    def _rows(self, rows: torch.Tensor) -> dict[str, Any]:
        return {"pixels": self._gather(rows)}

    def _pictures(self) -> Pictures:
        return ArrayPictures(self.pixels.numpy(force=True), np.arange(len(self)), self.files, self.preparation.centre)

    def _gather(self, indices: torch.Tensor) -> torch.Tensor:
        return self.pixels.index_select(0, indices.to(self.pixels.device, non_blocking=self.pixels.is_cuda))


@dataclass(kw_only=True, eq=False)
class StreamedImageSet(ImageSet):
    """Decodes each batch when it is asked for, or in background threads from the moment it is hinted."""

    pictures: Pictures = field(repr=False)
    threads: int
    _pool: ThreadPoolExecutor | None = field(default=None, repr=False)
    _hinted: dict[bytes, list[Future[Decoded]]] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_pool": None, "_hinted": {}}

    def prefetch(self, indices: Indices) -> None:
        rows = torch.as_tensor(indices, dtype=torch.int64).numpy(force=True)
        # A random transform draws from the global generator, which must not happen in the middle of a training step.
        if self.pictures.repeatable and rows.tobytes() not in self._hinted:
            self._hinted[rows.tobytes()] = self._start(rows)
            for stale in list(self._hinted)[:-HINTS_KEPT]:
                for part in self._hinted.pop(stale):
                    part.cancel()

    def _rows(self, rows: torch.Tensor) -> dict[str, Any]:
        return {"pictures": self.pictures.subset(rows.numpy()), "_hinted": {}}

    def _pictures(self) -> Pictures:
        return self.pictures

    def _gather(self, indices: torch.Tensor) -> torch.Tensor:
        rows = indices.numpy(force=True)
        parts = [part.result() for part in self._hinted.pop(rows.tobytes(), None) or self._start(rows)]
        refuse_broken([problem for part in parts for problem in part.problems.values()])
        # Only from pinned memory is a batch copied while the GPU is still at work on the one before it.
        pinned = self.device.type == "cuda"
        batch = torch.empty(len(rows), *parts[0].pixels.shape[1:], dtype=torch.uint8, pin_memory=pinned)
        np.concatenate([part.pixels for part in parts], out=batch.numpy())
        return batch

    def _start(self, rows: np.ndarray) -> list[Future[Decoded]]:
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.threads, "automl-gym-images")
        parts = np.array_split(rows, self.threads)
        return [self._pool.submit(self.pictures.subset(part).decode, self.preparation) for part in parts]
