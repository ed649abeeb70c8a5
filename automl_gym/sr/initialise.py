"""First weights with which every cell starts close to passing its input on, so that 28 plain layers train like two."""

import math

import torch
from torch import nn

from automl_gym.sr.network import Conv, InvertedCell, Network, PlainCell

RELU_GAIN = math.sqrt(2)
NOISE_GAIN = 0.3  # around an identity: enough to tell its copied channels apart
BRANCH_GAIN = 0.2


@torch.no_grad()
def initialise(network: Network, seed: int) -> None:
    generator = torch.Generator().manual_seed(seed)
    _random(network.head, 2.0, generator)
    network.head.weight -= 0.9 * network.head.weight.mean((2, 3), keepdim=True)  # edges matter, brightness hardly
    for cell in network.stages:
        gain = 0.5 if cell.skip else 1.0  # a skip adds the signal to itself
        if isinstance(cell, PlainCell):
            for index, block in enumerate(cell.trunk):
                _near_identity(block, 1.0 if index else gain, generator)
        else:
            _inverted(cell, gain, generator)
    _random(network.tail, 1.0, generator)
    if isinstance(network.shortcut, Conv):
        _random(network.shortcut, 1.0, generator)
    _random(network.out, 0.0 if network.residual else 1.0, generator)  # a residual network starts as bicubic


def _random(conv: nn.Module, gain: float, generator: torch.Generator) -> None:
    weight, bias = conv.parameters()
    weight.normal_(generator=generator).mul_(gain / math.sqrt(weight[0].numel()))
    bias.zero_()


def _near_identity(conv: Conv, gain: float, generator: torch.Generator) -> None:
    """Within each group, a wider output repeats the input's channels and a narrower one sums them in turn."""
    _random(conv, gain * NOISE_GAIN, generator)
    outputs, inputs, kernel, _ = conv.weight.shape
    outputs //= conv.groups
    turn = torch.arange(max(outputs, inputs))
    identity = torch.zeros(outputs, inputs)
    identity[turn % outputs, turn % inputs] = gain / math.sqrt(math.ceil(inputs / outputs))
    conv.weight[:, :, kernel // 2, kernel // 2] += identity.repeat(conv.groups, 1)


def _inverted(cell: InvertedCell, gain: float, generator: torch.Generator) -> None:
    _random(cell.proj, 0.0, generator)
    nn.init.orthogonal_(cell.proj.weight, gain, generator)
    for block in cell.blocks:
        for conv, conv_gain in zip(block.children(), (RELU_GAIN, RELU_GAIN, BRANCH_GAIN), strict=True):
            _random(conv, conv_gain, generator)
