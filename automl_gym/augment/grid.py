"""How an image is cut into patches."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
import torch

from automl_gym.runs import to_device

MAX_GRID = 32


def patch_edges(side: int, count: int) -> list[int]:
    """The `count + 1` borders of patches along a side. Their sizes differ by at most one pixel."""
    return [index * side // count for index in range(count + 1)]


def as_grid(grid: Any, height: int, width: int) -> tuple[int, int]:
    """(rows, columns) from one number or a pair, checked against the images' size."""
    pair = tuple(grid) if isinstance(grid, tuple | list) else (grid, grid)
    if len(pair) != 2 or not all(isinstance(side, Integral) and 1 <= int(side) <= MAX_GRID for side in pair):
        raise ValueError(f"grid must be a whole number from 1 to {MAX_GRID}, or (rows, columns) of such, got {grid!r}")
    rows, columns = map(int, pair)
    if rows > height or columns > width:
        raise ValueError(f"grid {rows}×{columns} is larger than the {height}×{width} images: a patch needs a pixel")
    return rows, columns


@dataclass(frozen=True)
class Block:
    """The patches of a grid that share one size. An even grid is one block; an uneven one has up to four."""

    rows: torch.Tensor  # of the grid
    columns: torch.Tensor
    height: int  # of a patch
    width: int
    pixels: tuple[Any, Any]  # index of the block's pixels in an image

    def cut(self, images: torch.Tensor) -> torch.Tensor:
        """[B, C, H, W] to a new [B * rows * columns, C, height, width]."""
        channels = images.shape[1]
        block = images[:, :, *self.pixels].unflatten(3, (-1, self.width)).unflatten(2, (-1, self.height))
        patches = block.permute(0, 2, 4, 1, 3, 5).clone(memory_format=torch.contiguous_format)
        return patches.view(-1, channels, self.height, self.width)

    def paste(self, images: torch.Tensor, patches: torch.Tensor) -> None:
        """Writes what `cut` took back into `images`."""
        block = patches.unflatten(0, (len(images), len(self.rows), len(self.columns))).permute(0, 3, 1, 4, 2, 5)
        images[:, :, *self.pixels] = block.flatten(4, 5).flatten(2, 3)

    def of(self, per_patch: torch.Tensor) -> torch.Tensor:
        """This block's entries of [B, rows, columns], flat and in the order of `cut`."""
        return per_patch[:, self.rows[:, None], self.columns].flatten()


@lru_cache(maxsize=64)
def blocks(height: int, width: int, rows: int, columns: int, device: torch.device) -> tuple[Block, ...]:
    downs, acrosses = _by_size(height, rows, device), _by_size(width, columns, device)
    even = len(downs) == len(acrosses) == 1
    return tuple(
        Block(grid_rows, grid_columns, tall, wide, (slice(None), slice(None)) if even else (ys[:, None], xs))
        for tall, grid_rows, ys in downs
        for wide, grid_columns, xs in acrosses
    )


def _by_size(side: int, count: int, device: torch.device) -> list[tuple[int, torch.Tensor, torch.Tensor]]:
    """For each size of patch along a side: the size, the patches that have it, and their pixels."""
    edges = np.array(patch_edges(side, count))
    groups: list[Any] = []
    for size in np.unique(np.diff(edges)).tolist():
        patches = np.flatnonzero(np.diff(edges) == size)
        pixels = (edges[patches, None] + np.arange(size)).ravel()
        groups.append((size, *(to_device(torch.from_numpy(index), device) for index in (patches, pixels))))
    return groups
