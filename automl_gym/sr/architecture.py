"""An architecture: a row of cells, with its text form and its costs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from automl_gym.sr.cells import Cell, Layer

if TYPE_CHECKING:
    from automl_gym.sr.network import Network

SCALES = (2, 3, 4)
MAX_CELLS = 64
HEAD = Layer(1, 32, 3)
OUT = Layer(8, 1, 3)
OUTPUT_PIXELS = 1280 * 720

NAMED = {
    "MoreMNAS-C": "inv-f16-k1-b2 inv-f16-k1-b2 inv-f16-k1-b2 group2-f48-k1-b4-skip group2-f16-k1-b1 "
    "inv-f16-k1-b2 inv-f16-k1-b2",
    "MoreMNAS-D": "conv-f48-k1-b1 group4-f32-k1-b2-skip conv-f48-k1-b1 group4-f48-k1-b1 inv-f48-k1-b4-skip "
    "group4-f16-k1-b1 inv-f64-k3-b4",
}


class Cost(NamedTuple):
    """Mult-adds count convolution weights for a 1280×720 output; parameters count biases too."""

    mult_adds: int
    parameters: int


def check_scale(scale: int) -> None:
    if scale not in SCALES:
        raise ValueError(f"scale must be 2, 3 or 4, not {scale}")


def tail_layers(inputs: int, scale: int) -> list[Layer]:
    """The convolution after the cells and, where its width is not the head's, the head's projection to it."""
    width = OUT.inputs * scale**2
    return [Layer(inputs, width, 3)] + [Layer(HEAD.outputs, width, 1)] * (width != HEAD.outputs)


def cost_of(layers: Iterable[Layer], scale: int) -> Cost:
    """The cost of layers that run on the small image."""
    weights = biases = 0
    for layer in layers:
        weights += layer.weights
        biases += layer.outputs
    return Cost(weights * OUTPUT_PIXELS // scale**2, weights + biases)


def frame_cost(inputs: int, scale: int) -> Cost:
    """The cost of everything around the cells, when the last cell gives `inputs` channels."""
    small, large = cost_of([HEAD, *tail_layers(inputs, scale)], scale), cost_of([OUT], 1)
    return Cost(small.mult_adds + large.mult_adds, small.parameters + large.parameters)


@dataclass(frozen=True)
class Architecture:
    """A super-resolution network's cells. `str` gives the text that `parse` reads."""

    cells: tuple[Cell, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", tuple(self.cells))
        if not 1 <= len(self.cells) <= MAX_CELLS:
            raise ValueError(f"an architecture has 1 to {MAX_CELLS} cells, not {len(self.cells)}")

    @classmethod
    def parse(cls, text: str) -> "Architecture":
        """Reads cells separated by white space, or one of the names MoreMNAS-C and MoreMNAS-D, in any case."""
        text = text.strip().lower()
        text = next((cells for name, cells in NAMED.items() if name.lower() == text), text)
        try:
            return cls(tuple(Cell.parse(word) for word in text.split()))
        except ValueError as error:
            raise ValueError(f"{error} (architectures known by name: {', '.join(NAMED)})") from None

    def __str__(self) -> str:
        return " ".join(map(str, self.cells))

    def cell_layers(self) -> list[list[Layer]]:
        """Each cell's convolutions."""
        widths = (HEAD.outputs, *(cell.filters for cell in self.cells))
        return [cell.layers(inputs) for cell, inputs in zip(self.cells, widths, strict=False)]

    def cost(self, scale: int = 2) -> Cost:
        check_scale(scale)
        cells = cost_of((layer for layers in self.cell_layers() for layer in layers), scale)
        frame = frame_cost(self.cells[-1].filters, scale)
        return Cost(cells.mult_adds + frame.mult_adds, cells.parameters + frame.parameters)

    @property
    def mult_adds(self) -> int:
        """Mult-adds at ×2."""
        return self.cost().mult_adds

    @property
    def parameters(self) -> int:
        """Parameters at ×2."""
        return self.cost().parameters

    def build(self, *, scale: int = 2, residual: bool = False, seed: int = 0) -> "Network":
        """A new network from luma `[B, 1, h, w]` in [0, 1] to luma `[B, 1, h * scale, w * scale]`.

        With `residual`, it centres its input and learns a correction to bicubic upscaling, which adds no weights.
        """
        from automl_gym.sr.initialise import initialise
        from automl_gym.sr.network import Network

        check_scale(scale)
        network = Network(self, scale=scale, residual=residual)
        initialise(network, seed)
        return network
