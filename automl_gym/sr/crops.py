"""Training batches, cut on the device from pictures that stay there."""

import numpy as np
import torch
from torch import Tensor

from automl_gym.sr.photos import WHITE, Photos, mirrored

RIVALS, PROBES = 4, 64
FLAT = 0.004  # a level, so that a flat crop keeps some chance


class Crops:
    """All training pictures in two flat buffers. A crop, however flipped or turned, is an origin and two strides."""

    def __init__(self, photos: Photos, side: int, device: torch.device | str = "cpu") -> None:
        self.scale, self.side, self.device = photos.scale, side, torch.device(device)
        pairs = [mirrored(pair, side, photos.scale) for pair in photos.train]
        self._sizes = np.array([pair.low.shape for pair in pairs])
        self._starts = self._sizes.prod(1).cumsum() - self._sizes.prod(1)
        self._places = (self._sizes - side + 1).prod(1).cumsum()
        self._small, large = (np.concatenate([x.ravel() for x in images]) for images in zip(*pairs, strict=True))
        self._buffers = [torch.from_numpy(buffer).to(device) for buffer in (self._small, large)]
        self._ramps = [torch.arange(side * zoom, device=device) for zoom in (1, self.scale)]

    def draw(self, random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Places `[*shape, 2, 3]`: for the small image and for its truth, an origin, a row stride, a column stride."""
        picture = np.searchsorted(self._places, random.integers(self._places[-1], size=shape), side="right")
        height, width = np.moveaxis(self._sizes[picture], -1, 0)
        top, left = random.integers(height - self.side + 1), random.integers(width - self.side + 1)
        upside_down, mirror, transpose = random.integers(2, size=(3, *shape))
        places = []
        for zoom in (1, self.scale):
            last, row = self.side * zoom - 1, width * zoom
            origin = self._starts[picture] * zoom**2 + (top * zoom + upside_down * last) * row
            origin += left * zoom + mirror * last
            strides = np.stack([row * (1 - 2 * upside_down), 1 - 2 * mirror])
            places.append(np.stack([origin, *np.where(transpose, strides[::-1], strides)], -1))
        return np.stack(places, -2)

    def draw_detailed(self, random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """As `draw`, but each is one of a few, chosen in proportion to how much neighbouring pixels differ in it."""
        places = self.draw(random, (*shape, RIVALS))
        origin, row, column = np.moveaxis(places[..., 0, :, None], -2, 0)
        down, across = random.integers(max(1, self.side - 1), size=(2, PROBES))
        probes, diagonal = origin + down * row + across * column, (row + column) * (self.side > 1)
        detail = np.abs(self._small[probes] - self._small[probes + diagonal]).mean(axis=-1) / WHITE + FLAT
        chosen = (detail / random.exponential(size=detail.shape)).argmax(axis=-1)
        return np.take_along_axis(places, chosen[..., None, None, None], axis=-3)[..., 0, :, :]

    def cut(self, places: Tensor) -> list[Tensor]:
        """Places `[B, 2, 3]` to luma `[B, 1, side, side]` and its truth `[B, 1, side * scale, side * scale]`."""
        batches = []
        for buffer, ramp, place in zip(self._buffers, self._ramps, places.unbind(1), strict=True):
            origin, row, column = place[:, :, None, None, None].unbind(1)
            batches.append(buffer.take(origin.addcmul(row, ramp[:, None]).addcmul(column, ramp)) / WHITE)
        return batches
