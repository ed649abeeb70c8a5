"""Labelled images of one shape, served in batches."""

import abc
import copy
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch

from .pictures import Decoded, Pictures, Shape
from .reading import refuse_broken

Indices = torch.Tensor | np.ndarray | Sequence[int]
HINTS_KEPT = 2  # the batch about to be taken, and the one after it


@dataclass(kw_only=True, eq=False)
class ImageSet(abc.ABC):
    """Held in memory or streamed: both give the same pixels, statistics and fingerprint."""

    labels: torch.Tensor = field(repr=False)  # int64 [n], indices into `classes`, on `device`
    classes: tuple[str, ...]
    shape: Shape
    mean: torch.Tensor  # float32 [C], on a scale from 0 to 1, on the CPU
    std: torch.Tensor
    fingerprint: str  # changes with any pixel, label or class name

    def __len__(self) -> int:
        return len(self.labels)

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

    def _gather(self, indices: torch.Tensor) -> torch.Tensor:
        rows = indices.numpy(force=True)
        parts = [part.result() for part in self._hinted.pop(rows.tobytes(), None) or self._start(rows)]
        refuse_broken([problem for part in parts for problem in part.problems])
        return torch.from_numpy(np.concatenate([part.pixels for part in parts]))

    def _start(self, rows: np.ndarray) -> list[Future[Decoded]]:
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.threads, "automl-gym-images")
        parts = np.array_split(rows, self.threads)
        return [self._pool.submit(self.pictures.subset(part).decode, self.shape) for part in parts]
