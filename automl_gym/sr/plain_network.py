"""A plain stack: a chain of convolutions with no branches, which corrects an interpolation of its input."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from automl_gym.sr.cells import SLOPES, Layer, PlainCell
from automl_gym.sr.convolutions import Blueprint, Conv, identity, randomise, randomise_head
from automl_gym.sr.quality import PLANES

EXPANSION = 4
NOISE_GAIN = 0.5
INPUT_GAIN, OUTPUT_GAIN = 4.0, 0.1  # pictures vary by about 1/4, and corrections by far less


class CollapsibleConv(Conv):
    """A convolution in its training form, whose kernel is `gain × mix · weight + identity`.

    The product is taken on the weights, so a step costs no more than it would for the single convolution.
    """

    passing: Tensor

    def __init__(self, layer: Layer, padding: int, *, wide: bool = False, gain: float | None = None) -> None:
        """With a `gain` it is the head or the tail, and has no identity."""
        super().__init__(layer, padding)
        self.gain, self.mix = gain, None
        if wide:
            self.weight = nn.Parameter(self.weight.new_empty(EXPANSION * layer.outputs, *self.weight.shape[1:]))
            self.mix = nn.Parameter(self.weight.new_empty(layer.outputs, EXPANSION * layer.outputs, 1, 1))
        passing = torch.zeros(layer.outputs, layer.inputs, layer.kernel, layer.kernel)
        passing[:, :, padding, padding] = identity(layer.outputs, layer.inputs) * (gain is None)
        self.register_buffer("passing", passing.contiguous(memory_format=torch.channels_last), persistent=False)

    def collapsed(self) -> tuple[Tensor, Tensor]:
        """The single convolution's weight and bias."""
        assert self.bias is not None
        if self.gain is not None:
            return self.weight * self.gain, self.bias * min(self.gain, 1)
        weight = self.weight if self.mix is None else torch.tensordot(self.mix.flatten(1), self.weight, 1)
        return (self.passing + weight).to(weight.dtype), self.bias

    def expand(self, weight: Tensor, bias: Tensor) -> None:
        """Takes the values that collapse into these. `mix` must still have orthonormal rows."""
        assert self.bias is not None
        weight = (weight - self.passing) / (self.gain or 1)
        self.weight.copy_(weight if self.mix is None else torch.tensordot(self.mix.flatten(1).T, weight, 1))
        self.bias.copy_(bias / min(self.gain or 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, *self.collapsed(), padding=self.padding)


class PlainNetwork(nn.Module):
    """Make one with `Architecture.build`. A `collapsible` one is the form that `Trainer` trains.

    With `colour` its head sees chroma too. The RGB graph's head reads three channels anyway, so that takes no time.
    """

    residual = True
    taps: Tensor
    planes: Tensor  # [1 or 3, RGB]: what the head sees
    mid_grey: Tensor  # in those planes

    def __init__(self, architecture: Blueprint, *, scale: int, collapsible: bool = False, colour: bool = False) -> None:
        super().__init__()
        self.architecture, self.scale = architecture, scale

        def conv(layer: Layer, padding: int, wide: bool = False, gain: float | None = None) -> Conv:
            return CollapsibleConv(layer, padding, wide=wide, gain=gain) if collapsible else Conv(layer, padding)

        self.register_buffer("planes", torch.tensor(PLANES[: 3 if colour else 1]), persistent=False)
        self.register_buffer("mid_grey", 0.5 * self.planes.sum(1).view(-1, 1, 1), persistent=False)
        head = PlainCell.head._replace(inputs=len(self.planes))
        self.head, self.body, self.slopes = conv(head, 0, gain=INPUT_GAIN), nn.ModuleList(), []
        for cell, layers in zip(architecture.cells, architecture.cell_layers(), strict=True):
            for index, layer in enumerate(layers):
                # Of two 2×2 convolutions, the first adds a row and a column and the second takes them away.
                self.body.append(conv(layer, 1 - index % 2 if cell.kernel == 2 else cell.kernel // 2, cell.wide))
                self.slopes.append(SLOPES[cell.activation])
        [tail] = PlainCell.tail(architecture.cells[-1].filters, scale)
        self.tail = conv(tail, 0, gain=OUTPUT_GAIN)
        self.register_buffer("taps", interpolation_taps(scale), persistent=False)

    @property
    def reach(self) -> int:
        """How many input pixels to each side can affect an output pixel."""
        return 1 + sum(cell.reach for cell in self.architecture.cells)

    @property
    def trunk(self) -> list[Tensor]:
        """The weights of the cells' layers."""
        return [conv.get_parameter("weight") for conv in self.body]

    @torch.no_grad()
    def initialise(self, seed: int) -> None:
        """Every layer starts close to passing its input on, and the whole as the interpolation alone."""
        if not isinstance(self.head, CollapsibleConv):
            collapsible = PlainNetwork(
                self.architecture, scale=self.scale, collapsible=True, colour=len(self.planes) > 1
            )
            collapsible.initialise(seed)
            self.load_state_dict(collapsible.collapsed_weights())
            return
        generator = torch.Generator().manual_seed(seed)
        randomise_head(self.head, generator)
        self.head.weight.mul_(len(self.planes) ** 0.5)  # chroma varies too little to count as an input
        for conv in self.body:
            randomise(conv, NOISE_GAIN, generator)
            if isinstance(conv.mix, Tensor):
                nn.init.orthogonal_(conv.mix, generator=generator)
        randomise(self.tail, 0.0, generator)

    @torch.no_grad()
    def collapsed_weights(self) -> dict[str, Tensor]:
        """Of a collapsible network: the state of the ordinary one that computes the same."""
        return {
            f"{name}.{part}": tensor
            for name, conv in self.named_modules()
            if isinstance(conv, CollapsibleConv)
            for part, tensor in zip(("weight", "bias"), conv.collapsed(), strict=True)
        }

    @torch.no_grad()
    def adopt(self, other: nn.Module) -> None:
        """Of a newly initialised collapsible network: takes the weights of one with the same cells, at any scale."""
        weights = {name: tensor.cpu() for name, tensor in other.state_dict().items()}
        weights["head.weight"] = first_planes(weights["head.weight"], len(self.planes))
        for name in ("tail.weight", "tail.bias"):  # a row for each place within a pixel, so a grid to be resampled
            side, tensor = round(len(weights[name]) ** 0.5), weights[name]
            grid = F.interpolate(tensor.reshape(side, side, -1).permute(2, 0, 1)[None], self.scale, mode="bilinear")
            weights[name] = grid[0].flatten(1).T.reshape(-1, *tensor.shape[1:])
        for name, conv in self.named_modules():
            if isinstance(conv, CollapsibleConv):
                conv.expand(weights[f"{name}.weight"], weights[f"{name}.bias"])

    def forward(self, luma: Tensor) -> Tensor:
        """`[B, 1, h, w]` to `[B, 1, h * scale, w * scale]`. Two more channels are chroma, which is otherwise 0."""
        padded = F.pad(luma, (1, 1, 1, 1), mode="replicate")
        correction = self._correction(first_planes(padded, len(self.planes)))
        return F.pixel_shuffle(F.conv2d(padded[:, :1], self.taps).add_(correction), self.scale)

    def rgb(self, pictures: Tensor) -> Tensor:
        """`[B, 3, h, w]` to `[B, 3, h * scale, w * scale]`: each channel interpolated, plus luma's correction."""
        padded = F.pad(pictures, (1, 1, 1, 1), mode="replicate")
        planes = F.conv2d(padded, torch.kron(torch.eye(3).to(self.taps)[..., None, None], self.taps.contiguous()))
        planes.unflatten(1, (3, -1)).add_(self._correction(F.conv2d(padded, self.planes[..., None, None]))[:, None])
        return F.pixel_shuffle(planes, self.scale)

    def _correction(self, padded: Tensor) -> Tensor:
        centred = (padded - self.mid_grey).to(self.head.weight.dtype)
        x = self.head(centred).contiguous(memory_format=torch.channels_last).relu_()
        for conv, slope in zip(self.body, self.slopes, strict=True):
            x = F.leaky_relu_(conv(x), slope) if slope else conv(x).relu_()
        return self.tail(x)


def first_planes(tensor: Tensor, count: int) -> Tensor:
    """`[n, planes, h, w]` with its chroma dropped, or with zeros for it."""
    return tensor if tensor.shape[1] == count else F.pad(tensor[:, :1], (0, 0, 0, 0, 0, count - 1))


def interpolation_taps(scale: int) -> Tensor:
    """`[scale², 1, 3, 3]`: the parabola over three pixels that keeps each one's mean, averaged over its parts.

    It is as close to the truth as bicubic is, and as a small convolution it takes an engine a fraction of the time.
    """
    offsets = (torch.arange(scale)[:, None] + 0.5) / scale - 0.5
    curvature = offsets**2 / 2 - (1 - scale**-2) / 24
    taps = torch.tensor([0, 1, 0]) + offsets * torch.tensor([-0.5, 0, 0.5]) + curvature * torch.tensor([1, -2, 1])
    return torch.einsum("ai,bj->abij", taps, taps).reshape(-1, 1, 3, 3).contiguous()
