"""Shake-Shake networks (Gastaldi, 2017), shaken for each image in both passes."""

import torch
from torch import nn

from .layers import conv, draw_per_image, linear_head, shake


class ShiftedShortcut(nn.Module):
    """Changes width, and size where `stride` is 2, with half the channels taken one pixel down and to the right."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.plain = conv(inputs, outputs // 2, 1, stride)
        self.shifted = conv(inputs, outputs - outputs // 2, 1, stride)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        active = features.relu()
        shifted = nn.functional.pad(active[:, :, 1:, 1:], (0, 1, 0, 1))
        return self.norm(torch.cat([self.plain(active), self.shifted(shifted)], dim=1))


class ShakeBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first, self.second = branch(inputs, outputs, stride), branch(inputs, outputs, stride)
        self.shortcut = nn.Identity() if inputs == outputs and stride == 1 else ShiftedShortcut(inputs, outputs, stride)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        active = features.relu()
        first, second = self.first(active), self.second(active)
        if self.training:
            mixed = second + shake(first - second, draw_per_image(first), draw_per_image(first))
        else:
            mixed = (first + second) / 2
        return self.shortcut(features) + mixed


def branch(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        conv(inputs, outputs, stride=stride),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
        conv(outputs, outputs),
        nn.BatchNorm2d(outputs),
    )


class ShakeShake(nn.Sequential):
    """Shake-Shake `depth` 2×`width`d: three stages of (depth - 2) / 6 blocks with two branches each."""

    def __init__(self, *, classes: int, channels: int = 3, depth: int = 26, width: int = 32) -> None:
        if depth < 8 or (depth - 2) % 6:
            raise ValueError(f"depth must be 6n + 2, such as 14 or 26, got {depth}")
        super().__init__()
        features = 16
        self.stem = nn.Sequential(conv(channels, features), nn.BatchNorm2d(features))
        for stage in range(3):
            blocks = nn.Sequential()
            for index in range((depth - 2) // 6):
                blocks.append(ShakeBlock(features, width * 2**stage, stride=2 if stage and not index else 1))
                features = width * 2**stage
            self.add_module(f"stage{stage + 1}", blocks)
        self.activate = nn.ReLU()
        self.head = linear_head(features, classes)
