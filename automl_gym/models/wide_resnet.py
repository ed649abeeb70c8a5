"""Wide residual networks (Zagoruyko and Komodakis, 2016), without dropout."""

import torch
from torch import nn

from .layers import conv, linear_head


class WideBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.residual = nn.Sequential(
            conv(inputs, outputs, stride=stride), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), conv(outputs, outputs)
        )
        self.project = conv(inputs, outputs, 1, stride) if inputs != outputs or stride != 1 else None

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        active = self.activate(features)
        return self.residual(active) + (features if self.project is None else self.project(active))


class WideResNet(nn.Sequential):
    """WRN-`depth`-`widening`: three stages of (depth - 4) / 6 blocks."""

    def __init__(self, *, classes: int, channels: int = 3, depth: int = 28, widening: int = 10) -> None:
        if depth < 10 or (depth - 4) % 6:
            raise ValueError(f"depth must be 6n + 4, such as 16, 28 or 40, got {depth}")
        super().__init__()
        features = 16
        self.stem = conv(channels, features)
        for stage in range(3):
            blocks, width = nn.Sequential(), 16 * widening * 2**stage
            for index in range((depth - 4) // 6):
                blocks.append(WideBlock(features, width, stride=2 if stage and not index else 1))
                features = width
            self.add_module(f"stage{stage + 1}", blocks)
        self.activate = nn.Sequential(nn.BatchNorm2d(features), nn.ReLU(inplace=True))
        self.head = linear_head(features, classes)
