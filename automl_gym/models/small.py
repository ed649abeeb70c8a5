"""The default classifier: six convolutions, sized to train on a laptop's CPU in minutes."""

import torch
from torch import Tensor, nn


class SmallNet(nn.Sequential):
    """Three stages of two convolutions. Larger images are first brought to about 32 pixels by the first one's stride.

    Each stage pools before it normalises, which makes the memory-bound layers four times cheaper.
    """

    def __init__(self, classes: int, channels: int = 3, image_size: int = 32) -> None:
        stride = max(1, image_size // 32)
        super().__init__(
            _stage(nn.Conv2d(channels, 32, 2 * stride + 1, stride, padding=stride, bias=False)),
            _stage(nn.Conv2d(32, 64, 3, padding=1, bias=False)),
            _stage(nn.Conv2d(64, 128, 3, padding=1, bias=False)),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(128, classes),
        )


class HalvingPool(nn.Module):
    """2×2 max pooling. torch's also records where each maximum was, which a pass with no gradient can skip."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.requires_grad or not maps.is_cpu or maps.shape[2] % 2 or maps.shape[3] % 2:
            return nn.functional.max_pool2d(maps, 2, ceil_mode=True)
        rows = torch.maximum(maps[:, :, ::2], maps[:, :, 1::2])
        return torch.maximum(rows[..., ::2], rows[..., 1::2])


def _stage(first: nn.Conv2d) -> nn.Sequential:
    width = first.out_channels
    return nn.Sequential(
        first,
        HalvingPool(),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
        nn.Conv2d(width, width, 3, padding=1, bias=False),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
    )
