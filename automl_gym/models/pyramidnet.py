"""Bottleneck PyramidNets (Han, Kim and Kim, 2017) with ShakeDrop (Yamada et al., 2018)."""

import torch
from torch import nn

from .layers import conv, draw_per_image, linear_head, shake

EXPANSION = 4
LAST_DROP_RATE = 0.5  # the rate rises linearly to this in the last block


class ShakeDrop(nn.Module):
    """At `rate`, scales each image's branch by U(-1, 1) and its gradient by U(0, 1). Evaluates at the mean scale."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, branch: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return branch * (1 - self.rate)
        # The gate stays a tensor: an `if` on it would make a GPU wait for the host in every block.
        shaken = torch.rand((), device=branch.device) < self.rate
        forward = torch.where(shaken, 2 * draw_per_image(branch) - 1, 1)
        return shake(branch, forward, torch.where(shaken, draw_per_image(branch), 1))


class PyramidBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, drop_rate: float) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            nn.BatchNorm2d(inputs),
            conv(inputs, width, 1),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            conv(width, width, stride=stride),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            conv(width, width * EXPANSION, 1),
            nn.BatchNorm2d(width * EXPANSION),
            ShakeDrop(drop_rate),
        )
        self.shortcut = nn.AvgPool2d(stride, ceil_mode=True) if stride > 1 else nn.Identity()
        self.added_channels = width * EXPANSION - inputs

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        shortcut = nn.functional.pad(self.shortcut(features), (0, 0, 0, 0, 0, self.added_channels))
        return self.residual(features) + shortcut


class PyramidNet(nn.Sequential):
    """Three stages of (depth - 2) / 9 blocks, whose width grows evenly from 16 to 16 + `alpha`."""

    def __init__(self, *, classes: int, channels: int = 3, depth: int = 272, alpha: int = 200) -> None:
        if depth < 11 or (depth - 2) % 9:
            raise ValueError(f"depth must be 9n + 2, such as 164 or 272, got {depth}")
        super().__init__()
        features, per_stage = 16, (depth - 2) // 9
        self.stem = nn.Sequential(conv(channels, features), nn.BatchNorm2d(features))
        for stage in range(3):
            blocks = nn.Sequential()
            for index in range(per_stage):
                reached = (stage * per_stage + index + 1) / (3 * per_stage)
                width = round(16 + alpha * reached)
                blocks.append(PyramidBlock(features, width, 2 if stage and not index else 1, LAST_DROP_RATE * reached))
                features = width * EXPANSION
            self.add_module(f"stage{stage + 1}", blocks)
        self.activate = nn.Sequential(nn.BatchNorm2d(features), nn.ReLU(inplace=True))
        self.head = linear_head(features, classes)
