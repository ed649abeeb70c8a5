"""An architecture: a row of cells, with its text form and its costs."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from automl_gym.sr.cells import AnyCell, Layer, PlainCell, parse_cell

if TYPE_CHECKING:
    from automl_gym.sr.network import Network

SCALES = (2, 3, 4)
MAX_CELLS = 64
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


def cost_of(layers: Iterable[Layer], scale: int) -> Cost:
    small = large = biases = 0
    for layer in layers:
        small += layer.weights * (not layer.on_output)
        large += layer.weights * layer.on_output
        biases += layer.outputs
    return Cost(small * OUTPUT_PIXELS // scale**2 + large * OUTPUT_PIXELS, small + large + biases)


@dataclass(frozen=True)
class Architecture:
    """A super-resolution network's cells. `str` gives the text that `parse` reads."""

    cells: tuple[AnyCell, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", tuple(self.cells))
        if not 1 <= len(self.cells) <= MAX_CELLS:
            raise ValueError(f"an architecture has 1 to {MAX_CELLS} cells, not {len(self.cells)}")
        if len({type(cell) for cell in self.cells}) > 1:
            raise ValueError("plain cells and the paper's cannot be mixed in one network")

    @classmethod
    def parse(cls, text: str) -> Architecture:
        """Reads cells separated by white space, or one of the names MoreMNAS-C and MoreMNAS-D, in any case."""
        text = text.strip().lower()
        text = next((cells for name, cells in NAMED.items() if name.lower() == text), text)
        try:
            return cls(tuple(parse_cell(word) for word in text.split()))
        except ValueError as error:
            raise ValueError(f"{error} (architectures known by name: {', '.join(NAMED)})") from None

    def __str__(self) -> str:
        return " ".join(map(str, self.cells))

    @property
    def plain(self) -> bool:
        return isinstance(self.cells[0], PlainCell)

    def cell_layers(self) -> list[list[Layer]]:
        """Each cell's convolutions."""
        widths = (self.cells[0].head.outputs, *(cell.filters for cell in self.cells))
        return [cell.layers(inputs) for cell, inputs in zip(self.cells, widths, strict=False)]

    def layers(self, scale: int = 2) -> list[Layer]:
        """Every convolution, from the head to the output."""
        check_scale(scale)
        last = self.cells[-1]
        return [last.head, *chain(*self.cell_layers()), *last.tail(last.filters, scale)]

    def cost(self, scale: int = 2) -> Cost:
        return cost_of(self.layers(scale), scale)

    @property
    def mult_adds(self) -> int:
        """Mult-adds at ×2."""
        return self.cost().mult_adds

    @property
    def parameters(self) -> int:
        """Parameters at ×2."""
        return self.cost().parameters

    def build(self, *, scale: int = 2, residual: bool = False, seed: int = 0) -> Network:
        """A new network from luma `[B, 1, h, w]` in [0, 1] to luma `[B, 1, h * scale, w * scale]`.

        With `residual`, it centres its input and learns a correction to interpolation, which adds no weights.
        A plain network always does.
        """
        from automl_gym.sr.network import assemble

        check_scale(scale)
        network = assemble(self, scale=scale, residual=residual)
        network.initialise(seed)
        return network
