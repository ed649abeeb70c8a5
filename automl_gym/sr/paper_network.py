"""The paper's network: feature extraction, the cells, and restoration by depth-to-space."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from automl_gym.sr.cells import Cell, Layer
from automl_gym.sr.convolutions import Blueprint, Conv, identity, luma_of, randomise, randomise_head

RELU_GAIN = math.sqrt(2)
NOISE_GAIN = 0.3  # around an identity: enough to tell its copied channels apart
BRANCH_GAIN = 0.2


class ConvStage(nn.Module):
    """`conv`, `group2` and `group4`: convolutions with a ReLU after each."""

    def __init__(self, layers: list[Layer], skip: bool) -> None:
        super().__init__()
        self.trunk = [Conv(layer) for layer in layers]
        self.blocks = nn.ModuleList(self.trunk)
        self.skip = skip

    def initialise(self, gain: float, generator: torch.Generator) -> None:
        for conv, conv_gain in zip(self.trunk, [gain, *[1.0] * len(self.trunk)], strict=False):
            randomise(conv, conv_gain * NOISE_GAIN, generator)
            outputs, inputs, kernel, _ = conv.weight.shape
            passing = identity(outputs // conv.groups, inputs, conv_gain)
            conv.weight[:, :, kernel // 2, kernel // 2] += passing.repeat(conv.groups, 1)

    def forward(self, x: Tensor) -> Tensor:
        head, *others = self.trunk
        x = first = head(x).relu_()
        for block in others:
            x = block(x).relu_()
        return x + first if self.skip else x


class InvertedBlock(nn.Module):
    def __init__(self, expand: Layer, depthwise: Layer, reduce: Layer) -> None:
        super().__init__()
        self.expand, self.dw, self.reduce = Conv(expand), Conv(depthwise), Conv(reduce)

    def forward(self, x: Tensor) -> Tensor:
        return self.reduce(self.dw(self.expand(x).relu_()).relu_()).add_(x)


class InvertedStage(nn.Module):
    """`inv`: a linear projection, then inverted bottlenecks."""

    def __init__(self, layers: list[Layer], skip: bool) -> None:
        super().__init__()
        self.proj = Conv(layers[0])
        self.trunk = [self.proj]
        self.blocks = nn.Sequential(*(InvertedBlock(*layers[i : i + 3]) for i in range(1, len(layers), 3)))
        self.skip = skip

    def initialise(self, gain: float, generator: torch.Generator) -> None:
        randomise(self.proj, 0.0, generator)
        nn.init.orthogonal_(self.proj.weight, gain, generator)
        for block in self.blocks:
            for conv, conv_gain in zip(block.children(), (RELU_GAIN, RELU_GAIN, BRANCH_GAIN), strict=True):
                randomise(conv, conv_gain, generator)

    def forward(self, x: Tensor) -> Tensor:
        projected = self.proj(x)
        x = self.blocks(projected)
        return x + projected if self.skip else x


class PaperNetwork(nn.Module):
    """Make one with `Architecture.build`."""

    def __init__(self, architecture: Blueprint, *, scale: int, residual: bool) -> None:
        super().__init__()
        self.architecture, self.scale, self.residual = architecture, scale, residual
        self.head = Conv(Cell.head)
        self.stages: list[InvertedStage | ConvStage] = [
            InvertedStage(layers, cell.skip) if cell.kind == "inv" else ConvStage(layers, cell.skip)
            for cell, layers in zip(architecture.cells, architecture.cell_layers(), strict=True)
        ]
        self.cells = nn.Sequential(*self.stages)
        tail, *projection, out = Cell.tail(architecture.cells[-1].filters, scale)
        self.tail = Conv(tail)
        self.shortcut = Conv(projection[0]) if projection else nn.Identity()
        self.out = Conv(out)

    @property
    def reach(self) -> int:
        """How many input pixels to each side can affect an output pixel."""
        return 3 + sum(cell.reach for cell in self.architecture.cells)

    @property
    def trunk(self) -> list[Tensor]:
        """The weights of the cells' layers that the whole signal passes through."""
        return [conv.weight for stage in self.stages for conv in stage.trunk]

    @torch.no_grad()
    def initialise(self, seed: int) -> None:
        """Every cell starts close to passing its input on, so that 28 plain layers train like two."""
        generator = torch.Generator().manual_seed(seed)
        randomise_head(self.head, generator)
        for stage in self.stages:
            stage.initialise(0.5 if stage.skip else 1.0, generator)  # a skip adds the signal to itself
        randomise(self.tail, 1.0, generator)
        if isinstance(self.shortcut, Conv):
            randomise(self.shortcut, 1.0, generator)
        randomise(self.out, 0.0 if self.residual else 1.0, generator)  # a residual network starts as bicubic

    def adopt(self, other: nn.Module) -> None:
        """Takes the weights of a network with the same cells, but for those that its scale gives another shape."""
        mine = self.state_dict()
        fitting = {name: w for name, w in other.state_dict().items() if name in mine and mine[name].shape == w.shape}
        self.load_state_dict(fitting, strict=False)

    def forward(self, luma: Tensor) -> Tensor:
        """`[B, 1, h, w]` to `[B, 1, h * scale, w * scale]`."""
        features = self.head((luma - 0.5 if self.residual else luma).to(self.head.weight.dtype)).relu_()
        features = self.tail(self.cells(features)).relu_() + self.shortcut(features)
        output = self.out(F.pixel_shuffle(features, self.scale))
        return output + bicubic(luma, self.scale) if self.residual else output

    def rgb(self, pictures: Tensor) -> Tensor:
        """`[B, 3, h, w]` to `[B, 3, h * scale, w * scale]`. Each channel less luma is chroma, enlarged bicubically."""
        luma = luma_of(pictures)
        return bicubic(pictures - luma, self.scale).add_(self(luma))


def bicubic(images: Tensor, scale: int) -> Tensor:
    return F.interpolate(images, scale_factor=scale, mode="bicubic")
