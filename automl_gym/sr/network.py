"""The network that an architecture describes."""

import torch.nn.functional as F
from torch import Tensor, nn

from automl_gym.sr.architecture import HEAD, OUT, Architecture, tail_layers
from automl_gym.sr.cells import Layer


class Conv(nn.Conv2d):
    """A convolution that keeps the image's size and leaves its weights to `initialise`."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.inputs, layer.outputs, layer.kernel, padding=layer.kernel // 2, groups=layer.groups)

    def reset_parameters(self) -> None:
        """Does nothing, since torch's default would draw from the global generator."""


class PlainCell(nn.Module):
    """`conv`, `group2` and `group4`: convolutions with a ReLU after each."""

    def __init__(self, layers: list[Layer], skip: bool) -> None:
        super().__init__()
        self.trunk = [Conv(layer) for layer in layers]  # the layers that the whole signal passes through
        self.blocks = nn.ModuleList(self.trunk)
        self.skip = skip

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


class InvertedCell(nn.Module):
    """`inv`: a linear projection, then inverted bottlenecks."""

    def __init__(self, layers: list[Layer], skip: bool) -> None:
        super().__init__()
        self.proj = Conv(layers[0])
        self.trunk = [self.proj]
        self.blocks = nn.Sequential(*(InvertedBlock(*layers[i : i + 3]) for i in range(1, len(layers), 3)))
        self.skip = skip

    def forward(self, x: Tensor) -> Tensor:
        projected = self.proj(x)
        x = self.blocks(projected)
        return x + projected if self.skip else x


class Network(nn.Module):
    """Feature extraction, the cells, and restoration by depth-to-space. Make one with `Architecture.build`."""

    def __init__(self, architecture: Architecture, *, scale: int, residual: bool) -> None:
        super().__init__()
        self.architecture, self.scale, self.residual = architecture, scale, residual
        self.head = Conv(HEAD)
        self.stages: list[InvertedCell | PlainCell] = [
            InvertedCell(layers, cell.skip) if cell.kind == "inv" else PlainCell(layers, cell.skip)
            for cell, layers in zip(architecture.cells, architecture.cell_layers(), strict=True)
        ]
        self.cells = nn.Sequential(*self.stages)
        tail, *projection = tail_layers(architecture.cells[-1].filters, scale)
        self.tail = Conv(tail)
        self.shortcut = Conv(*projection) if projection else nn.Identity()
        self.out = Conv(OUT)

    @property
    def reach(self) -> int:
        """How many input pixels to each side can affect an output pixel."""
        return sum(module.kernel_size[0] // 2 for module in self.modules() if isinstance(module, Conv))

    def forward(self, luma: Tensor) -> Tensor:
        """`[B, 1, h, w]` to `[B, 1, h * scale, w * scale]`."""
        features = self.head((luma - 0.5 if self.residual else luma).to(self.head.weight.dtype)).relu_()
        features = self.tail(self.cells(features)).relu_() + self.shortcut(features)
        output = self.out(F.pixel_shuffle(features, self.scale))
        return output + bicubic(luma, self.scale) if self.residual else output


def bicubic(images: Tensor, scale: int) -> Tensor:
    return F.interpolate(images, scale_factor=scale, mode="bicubic")
