"""The parts that the residual networks share."""

import torch
from torch import nn


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    """A convolution for use beside BatchNorm, so without a bias, with He's initial weights."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


def linear_head(features: int, classes: int) -> nn.Sequential:
    """From a feature map `[B, features, H, W]` to logits `[B, classes]`."""
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(features, classes))


def draw_per_image(like: torch.Tensor) -> torch.Tensor:
    """Uniform `[B, 1, 1, 1]`. As dropout does, it uses the device's global generator, which can be forked to replay."""
    return torch.rand(len(like), 1, 1, 1, device=like.device).to(like.dtype)


def shake(branch: torch.Tensor, forward: torch.Tensor, backward: torch.Tensor) -> torch.Tensor:
    """`branch * forward`, with the gradient of `branch * backward`.

    Both factors are drawn in the forward pass, so a pass with no gradient uses up the same random numbers.
    """
    return torch.addcmul(branch * backward, branch.detach(), forward - backward)
