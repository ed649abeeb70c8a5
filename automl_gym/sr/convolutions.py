"""What the networks of both spaces are made of."""

import math
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from automl_gym.sr.cells import Layer
from automl_gym.sr.quality import LUMA


class Blueprint(Protocol):
    """What a network reads of its `Architecture`."""

    @property
    def cells(self) -> tuple[Any, ...]: ...

    def cell_layers(self) -> list[list[Layer]]: ...


class Conv(nn.Conv2d):
    """A convolution that keeps the picture's size unless told its padding, and draws no weights of its own."""

    def __init__(self, layer: Layer, padding: int | None = None) -> None:
        padding = layer.kernel // 2 if padding is None else padding
        super().__init__(layer.inputs, layer.outputs, layer.kernel, padding=padding, groups=layer.groups)

    def reset_parameters(self) -> None:
        """Does nothing, since torch's default would draw from the global generator."""


def randomise(conv: nn.Module, gain: float, generator: torch.Generator) -> None:
    weight, bias, *_ = conv.parameters()
    weight.normal_(generator=generator).mul_(gain / math.sqrt(weight[0].numel()))
    bias.zero_()


def randomise_head(head: nn.Module, generator: torch.Generator) -> None:
    randomise(head, 2.0, generator)
    weight = head.get_parameter("weight")
    weight.sub_(0.9 * weight.mean((2, 3), keepdim=True))  # edges matter, brightness hardly


def identity(outputs: int, inputs: int, gain: float = 1.0) -> Tensor:
    """`[outputs, inputs]`: a wider output repeats the input's channels, and a narrower one sums them in turn."""
    turn = torch.arange(max(outputs, inputs))
    matrix = torch.zeros(outputs, inputs)
    matrix[turn % outputs, turn % inputs] = gain / math.sqrt(math.ceil(inputs / outputs))
    return matrix


def luma_of(pictures: Tensor) -> Tensor:
    """RGB `[B, 3, h, w]` to `[B, 1, h, w]`."""
    return (pictures.movedim(1, -1) @ pictures.new_tensor(LUMA))[:, None]
