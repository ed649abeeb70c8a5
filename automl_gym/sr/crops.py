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
        self._sizes = np.array([pair.low.shape[:2] for pair in pairs])
        self._starts = self._sizes.prod(1).cumsum() - self._sizes.prod(1)
        self._places = (self._sizes - side + 1).prod(1).cumsum()
        planes = [
            np.ascontiguousarray(np.concatenate([x.reshape(x.shape[0] * x.shape[1], -1) for x in images]).T)
            for images in zip(*pairs, strict=True)
        ]
        self._small, self.colour = planes[0][0], len(planes[0]) > 1
        self._buffers = [torch.from_numpy(each).to(device) for each in planes]
        self._plane_starts = [
            torch.arange(0, each.size, each.shape[1], device=device).view(-1, 1, 1) for each in planes
        ]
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
        """Places `[B, 2, 3]` to the small `[B, 1 or 3, side, side]` and true luma `[B, 1, side * scale, ...]`."""
        batches = []
        parts = zip(self._buffers, self._plane_starts, self._ramps, places.unbind(1), strict=True)
        for buffer, starts, ramp, place in parts:
            origin, row, column = place[:, :, None, None, None].unbind(1)
            batches.append(buffer.take((origin + starts).addcmul(row, ramp[:, None]).addcmul(column, ramp)) / WHITE)
        return batches
