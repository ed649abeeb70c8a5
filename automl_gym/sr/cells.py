"""The 192 cells from which every network is assembled, and what each one costs."""

import re
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

GROUPS = {"conv": 1, "group2": 2, "group4": 4}
KINDS = (*GROUPS, "inv")
FILTERS = (16, 32, 48, 64)
KERNELS = (1, 3)
BLOCKS = (1, 2, 4)

_SPELLING = re.compile(r"(\w+)-f([1-9][0-9]{0,3})-k([0-9])-b([0-9])(-skip)?")


class Layer(NamedTuple):
    """The shape of one convolution. Counts and modules are both derived from it."""

    inputs: int
    outputs: int
    kernel: int
    groups: int = 1

    @property
    def weights(self) -> int:
        return self.inputs // self.groups * self.outputs * self.kernel**2


@dataclass(frozen=True)
class Cell:
    """One stage of a network, spelled `KIND-fFILTERS-kKERNEL-bBLOCKS[-skip]`."""

    kind: str
    filters: int
    kernel: int
    blocks: int
    skip: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("kind", KINDS), ("filters", FILTERS), ("kernel", KERNELS), ("blocks", BLOCKS)):
            if getattr(self, name) not in choices:
                listed = ", ".join(map(str, choices))
                raise ValueError(f"cell '{self}': {name} must be one of {listed}, not {getattr(self, name)}")
        if self.kind != "inv" and self.blocks == 1:
            object.__setattr__(self, "skip", False)  # there is nothing to skip, so both spellings are one cell

    @classmethod
    def parse(cls, text: str) -> "Cell":
        match = _SPELLING.fullmatch(text)
        if match is None:
            raise ValueError(
                f"{text[:60]!r} is not a cell: write KIND-fFILTERS-kKERNEL-bBLOCKS[-skip], such as conv-f32-k3-b2-skip"
            )
        kind, filters, kernel, blocks, skip = match.groups()
        return cls(kind, int(filters), int(kernel), int(blocks), skip is not None)

    def __str__(self) -> str:
        return f"{self.kind}-f{self.filters}-k{self.kernel}-b{self.blocks}{'-skip' * self.skip}"

    @property
    def features(self) -> list[bool]:
        """Kind, filters, kernel and blocks, each one-hot, and skip."""
        pairs = ((self.kind, KINDS), (self.filters, FILTERS), (self.kernel, KERNELS), (self.blocks, BLOCKS))
        return [value == choice for value, choices in pairs for choice in choices] + [self.skip]

    def layers(self, inputs: int) -> list[Layer]:
        """The cell's convolutions in the order they run, given the channels that it receives."""
        width, kernel = self.filters, self.kernel
        if self.kind == "inv":
            wide = 2 * width
            block = [Layer(width, wide, kernel), Layer(wide, wide, 3, wide), Layer(wide, width, kernel)]
            return [Layer(inputs, width, 1), *block * self.blocks]
        return [Layer(width if i else inputs, width, kernel, GROUPS[self.kind]) for i in range(self.blocks)]


# All 192 spellings. 24 of them repeat their neighbour, which leaves 168 distinct cells.
CELLS = tuple(Cell(*choice) for choice in product(KINDS, FILTERS, KERNELS, BLOCKS, (False, True)))
