"""Mini-batches under the baseline crop and flip. Each is a function of the seed and its position alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from automl_gym.data import ImageSet
from automl_gym.runs import to_device

from .resized_crop import random_resized_crop
from .settings import EnvSettings

MAX_REPEATS = 16  # of a rare class's images in one pass


class Batch(NamedTuple):
    images: Tensor  # uint8 [B, C, H, W], cropped and flipped
    labels: Tensor  # one-hot [B, classes]
    augment_seed: int  # for whatever augments this batch
    model_seed: int  # for the classifier's dropout and shake draws


class Stream(IntEnum):
    ORDER = 0
    BATCH = 1
    PLAIN = 2


@dataclass(kw_only=True)
class Batches:
    """Shuffled passes over the images laid end to end, so that every batch is full and no image is left out.

    The rows `withheld` are in no batch before position `withheld_until`. With several processes, `rank` takes every
    `ranks`-th batch of that one sequence.
    """

    data: ImageSet
    settings: EnvSettings
    size: int
    classes: int
    flip: bool
    seed: int
    rank: int
    ranks: int
    withheld: np.ndarray
    withheld_until: int
    _orders: dict[tuple[int, int, bool], np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        settings, side = self.settings, min(self.data.shape[1:])
        self.pad = (side // 8 if settings.crop == "shifted" else 0) if settings.pad is None else settings.pad
        if self.pad >= side:
            raise ValueError(f"pad must be less than the images' shorter side, {side}, got {self.pad}")
        repeats = np.ones(len(self.data), np.int64)
        if settings.balance and not self.data.labels.is_meta:
            repeats = repeats_for_balance(self.data.labels.numpy(force=True))
        rows = np.arange(len(self.data)).repeat(repeats)
        self._rows = {False: rows, True: rows[~np.isin(rows, self.withheld)]}  # by whether some are withheld

    def __getitem__(self, position: int) -> Batch:
        indices = self.rows(position)
        images = self.data.take(indices)
        self.data.prefetch(self.rows(position + 1))
        generator = np.random.default_rng([self.seed, Stream.BATCH, position, self.rank])
        tops, lefts = generator.integers(2 * self.pad + 1, size=(2, self.size))
        mirrored = generator.integers(1 + self.flip, size=self.size)
        draws = to_device(torch.from_numpy(np.stack([indices, tops, lefts, mirrored])), images.device)
        labels = torch.zeros(self.size, self.classes, device=images.device)
        labels.scatter_(1, self.data.labels[draws[0], None], 1.0)
        if self.settings.crop == "resized":
            images = random_resized_crop(images, generator)
        if self.pad or self.flip:
            images = crop_and_flip(images, self.pad, *draws[1:], reflect=self.settings.padding == "reflect")
        return Batch(images, labels, *generator.integers(2**62, size=2).tolist())

    def plain(self, count: int) -> Iterator[Tensor]:
        """Up to `count` batches of images as they are, the same in every process."""
        rows = np.random.default_rng([self.seed, Stream.PLAIN]).permutation(self._rows[False])
        count = min(count, len(rows) // self.size)
        return map(self.data.take, rows[: count * self.size].reshape(count, self.size))

    def rows(self, position: int) -> np.ndarray:
        """Which of the images are in that batch."""
        early = position < self.withheld_until
        first = (position * self.ranks + self.rank) * self.size
        passes, places = np.divmod(np.arange(first, first + self.size), len(self._rows[early]))
        return np.concatenate([self._order(each, early)[places[passes == each]] for each in np.unique(passes).tolist()])

    def _order(self, number: int, early: bool) -> np.ndarray:
        if (key := (self.seed, number, early)) not in self._orders:
            order = np.random.default_rng([self.seed, Stream.ORDER, number]).permutation(self._rows[early])
            self._orders = dict([*self._orders.items()][-1:]) | {key: order}
        return self._orders[key]


def repeats_for_balance(labels: np.ndarray) -> np.ndarray:
    """How often each image comes in a pass, so that a rare class has up to half as many as the largest."""
    counts = np.bincount(labels)
    return np.clip(counts.max() // (2 * counts[labels]), 1, MAX_REPEATS)


def crop_and_flip(images: Tensor, pad: int, tops: Tensor, lefts: Tensor, mirrored: Tensor, *, reflect: bool) -> Tensor:
    """[B, C, H, W], channels-last, cut from the padded images at (tops, lefts) [B] and mirrored where marked."""
    batch, channels, height, width = images.shape
    pixels, numbers = images.permute(0, 2, 3, 1), torch.arange(batch, device=images.device)
    turned = torch.cat([pixels, pixels.flip(2)]).index_select(0, numbers + batch * mirrored)
    padded = _reflected(turned, pad) if reflect else torch.nn.functional.pad(turned, (0, 0, pad, pad, pad, pad))
    padded = padded.contiguous()
    # A cropped row is a run of bytes, and whole runs are copied many times faster than single pixels are gathered.
    runs = padded.flatten().unfold(0, width * channels, 1)
    first = numbers * padded.stride(0) + lefts * channels
    starts = first[:, None] + (tops[:, None] + torch.arange(height, device=images.device)) * padded.stride(1)
    rows = runs.index_select(0, starts.flatten()) if images.is_cpu else runs[starts]
    return rows.view(batch, height, width, channels).permute(0, 3, 1, 2)


def _reflected(pixels: Tensor, pad: int) -> Tensor:
    for axis in (2, 1):
        near, far = pixels.narrow(axis, min(1, pad), pad), pixels.narrow(axis, -pad - 1, pad)
        pixels = torch.cat([near.flip(axis), pixels, far.flip(axis)], axis)
    return pixels
