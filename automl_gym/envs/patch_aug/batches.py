"""Mini-batches under the paper's baseline pre-processing. Each is a function of the seed and its position alone."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from automl_gym.data import ImageSet


class Batch(NamedTuple):
    images: Tensor  # uint8 [B, C, H, W], padded, cropped and flipped
    labels: Tensor  # one-hot [B, classes]
    augment_seed: int  # for whatever augments this batch
    model_seed: int  # for the classifier's dropout and shake draws


class Stream(IntEnum):
    ORDER = 0
    BATCH = 1


class Batches:
    """Shuffled epochs laid end to end, so that every batch is full and no image is left out.

    With several processes, `rank` takes every `ranks`-th batch of that one sequence.
    """

    def __init__(
        self, data: ImageSet, *, size: int, classes: int, pad: int, flip: bool, seed: int, rank: int, ranks: int
    ) -> None:
        self.data, self.size, self.classes, self.pad, self.flip = data, size, classes, pad, flip
        self.seed, self.rank, self.ranks = seed, rank, ranks
        self._orders: dict[tuple[int, int], np.ndarray] = {}

    def __getitem__(self, position: int) -> Batch:
        indices = self._indices(position)
        images = self.data.take(indices)
        self.data.prefetch(self._indices(position + 1))
        generator = np.random.default_rng([self.seed, Stream.BATCH, position, self.rank])
        tops, lefts = generator.integers(2 * self.pad + 1, size=(2, self.size))
        mirrored = generator.integers(1 + self.flip, size=self.size)
        draws = torch.from_numpy(np.stack([indices, tops, lefts, mirrored])).to(images.device, non_blocking=True)
        labels = torch.zeros(self.size, self.classes, device=images.device)
        labels.scatter_(1, self.data.labels[draws[0], None], 1.0)
        if self.pad or self.flip:
            images = crop_and_flip(images, self.pad, *draws[1:])
        return Batch(images, labels, *generator.integers(2**62, size=2).tolist())

    def _indices(self, position: int) -> np.ndarray:
        epoch, start = divmod((position * self.ranks + self.rank) * self.size, len(self.data))
        head = self._order(epoch)[start : start + self.size]
        return head if len(head) == self.size else np.append(head, self._order(epoch + 1)[: self.size - len(head)])

    def _order(self, epoch: int) -> np.ndarray:
        if (self.seed, epoch) not in self._orders:
            order = np.random.default_rng([self.seed, Stream.ORDER, epoch]).permutation(len(self.data))
            self._orders = dict([*self._orders.items()][-1:]) | {(self.seed, epoch): order}
        return self._orders[self.seed, epoch]


def crop_and_flip(images: Tensor, pad: int, tops: Tensor, lefts: Tensor, mirrored: Tensor) -> Tensor:
    """[B, C, H, W], channels-last, cut from the zero-padded images at (tops, lefts) [B] and mirrored where marked."""
    batch, channels, height, width = images.shape
    pixels, numbers = images.permute(0, 2, 3, 1), torch.arange(batch, device=images.device)
    turned = torch.cat([pixels, pixels.flip(2)]).index_select(0, numbers + batch * mirrored)
    padded = torch.nn.functional.pad(turned, (0, 0, pad, pad, pad, pad)).contiguous()
    # A cropped row is a run of bytes, and whole runs are copied many times faster than single pixels are gathered.
    runs = padded.flatten().unfold(0, width * channels, 1)
    first = numbers * padded.stride(0) + lefts * channels
    starts = first[:, None] + (tops[:, None] + torch.arange(height, device=images.device)) * padded.stride(1)
    rows = runs.index_select(0, starts.flatten()) if images.is_cpu else runs[starts]
    return rows.view(batch, height, width, channels).permute(0, 3, 1, 2)
