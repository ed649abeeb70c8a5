"""PyramidNets (Han, Kim and Kim, 2017) with ShakeDrop (Yamada et al., 2018)."""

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


def basic_layers(inputs: int, width: int, stride: int) -> list[nn.Module]:
    return [conv(inputs, width, stride=stride), nn.BatchNorm2d(width), nn.ReLU(inplace=True), conv(width, width)]


def bottleneck_layers(inputs: int, width: int, stride: int) -> list[nn.Module]:
    return [
        *(conv(inputs, width, 1), nn.BatchNorm2d(width), nn.ReLU(inplace=True)),
        *(conv(width, width, stride=stride), nn.BatchNorm2d(width), nn.ReLU(inplace=True)),
        conv(width, width * EXPANSION, 1),
    ]


class PyramidBlock(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, drop_rate: float, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = width * EXPANSION if bottleneck else width
        layers = (bottleneck_layers if bottleneck else basic_layers)(inputs, width, stride)
        self.residual = nn.Sequential(
            nn.BatchNorm2d(inputs), *layers, nn.BatchNorm2d(self.outputs), ShakeDrop(drop_rate)
        )
        self.shortcut = nn.AvgPool2d(stride, ceil_mode=True) if stride > 1 else nn.Identity()
        self.added_channels = self.outputs - inputs

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        shortcut = nn.functional.pad(self.shortcut(features), (0, 0, 0, 0, 0, self.added_channels))
        return self.residual(features) + shortcut


class PyramidNet(nn.Sequential):
    """Three stages of bottleneck or basic blocks, whose width grows evenly from 16 to 16 + `alpha`."""

    def __init__(
        self, *, classes: int, channels: int = 3, depth: int = 272, alpha: int = 200, bottleneck: bool = True
    ) -> None:
        step = 9 if bottleneck else 6  # the convolutions that one more block in each stage adds
        if depth < step + 2 or (depth - 2) % step:
            raise ValueError(f"depth must be {step}n + 2, such as 110 or 272, got {depth}")
        super().__init__()
        features, per_stage = 16, (depth - 2) // step
        self.stem = nn.Sequential(conv(channels, features), nn.BatchNorm2d(features))
        for stage in range(3):
            blocks = nn.Sequential()
            for index in range(per_stage):
                reached = (stage * per_stage + index + 1) / (3 * per_stage)
                width, stride = round(16 + alpha * reached), 2 if stage and not index else 1
                block = PyramidBlock(features, width, stride, LAST_DROP_RATE * reached, bottleneck)
                blocks.append(block)
                features = block.outputs
            self.add_module(f"stage{stage + 1}", blocks)
        self.activate = nn.Sequential(nn.BatchNorm2d(features), nn.ReLU(inplace=True))
        self.head = linear_head(features, classes)
