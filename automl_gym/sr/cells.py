"""The cells from which networks are assembled: the paper's 192, and plain ones that inference engines run fast."""

import re
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, NamedTuple

GROUPS = {"conv": 1, "group2": 2, "group4": 4}
KINDS = (*GROUPS, "inv")
FILTERS = (16, 32, 48, 64)
KERNELS = (1, 3)
BLOCKS = (1, 2, 4)

PLAIN_FILTERS = (4, 8, 16, 32, 48)
PLAIN_KERNELS = (1, 2, 3)
PLAIN_BLOCKS = (1, 2, 3)
SLOPES = {"relu": 0.0, "leaky": 0.1}  # of each activation below 0; engines fuse both into the convolution

_SHAPE = r"(\w+)-f([1-9][0-9]{0,3})-k([0-9])-b([0-9])"


class Layer(NamedTuple):
    """The shape of one convolution. Counts and modules are both derived from it."""

    inputs: int
    outputs: int
    kernel: int
    groups: int = 1
    on_output: bool = False
    """Whether it runs on the enlarged picture, where the others run on the small one."""

    @property
    def weights(self) -> int:
        return self.inputs // self.groups * self.outputs * self.kernel**2


@dataclass(frozen=True)
class Cell:
    """One of the paper's cells, spelled `KIND-fFILTERS-kKERNEL-bBLOCKS[-skip]`."""

    kind: str
    filters: int
    kernel: int
    blocks: int
    skip: bool = False

    head: ClassVar[Layer] = Layer(1, 32, 3)

    def __post_init__(self) -> None:
        _check(self, kind=KINDS, filters=FILTERS, kernel=KERNELS, blocks=BLOCKS)
        if self.kind != "inv" and self.blocks == 1:
            object.__setattr__(self, "skip", False)  # there is nothing to skip, so both spellings are one cell

    @classmethod
    def parse(cls, text: str) -> Cell:
        if (match := re.fullmatch(rf"{_SHAPE}(-skip)?", text)) is None:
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
        return [*_one_hot(self, kind=KINDS, filters=FILTERS, kernel=KERNELS, blocks=BLOCKS), self.skip]

    @property
    def reach(self) -> int:
        """How many pixels further to each side the network sees for it."""
        return self.blocks * (1 + 2 * (self.kernel // 2) if self.kind == "inv" else self.kernel // 2)

    @property
    def traits(self) -> list[float]:
        """What a predictor of quality is told, beside its width and reach."""
        return [self.kernel == 3, self.blocks, self.skip, *(self.kind == kind for kind in KINDS)]

    def layers(self, inputs: int) -> list[Layer]:
        """The cell's convolutions in the order they run, given the channels that it receives."""
        width, kernel = self.filters, self.kernel
        if self.kind == "inv":
            wide = 2 * width
            block = [Layer(width, wide, kernel), Layer(wide, wide, 3, wide), Layer(wide, width, kernel)]
            return [Layer(inputs, width, 1), *block * self.blocks]
        return [Layer(width if i else inputs, width, kernel, GROUPS[self.kind]) for i in range(self.blocks)]

    @classmethod
    def tail(cls, inputs: int, scale: int) -> list[Layer]:
        """The convolution after the cells, the head's projection to its width if that differs, and the output's."""
        width = 8 * scale**2
        projection = [Layer(cls.head.outputs, width, 1)] * (width != cls.head.outputs)
        return [Layer(inputs, width, 3), *projection, Layer(8, 1, 3, on_output=True)]


@dataclass(frozen=True)
class PlainCell:
    """Convolutions with an activation after each, spelled `plain-fFILTERS-kKERNEL-bBLOCKS-ACTIVATION[-wide]`.

    A block of kernel 2 is two 2×2 convolutions, which together see 3×3. A `wide` cell trains each convolution as one
    with four times the filters and a 1×1 after it, and the two collapse into one afterwards.
    """

    filters: int
    kernel: int
    blocks: int
    activation: str = "relu"
    wide: bool = False

    kind: ClassVar[str] = "plain"
    skip: ClassVar[bool] = False
    head: ClassVar[Layer] = Layer(1, 16, 3)

    def __post_init__(self) -> None:
        _check(self, filters=PLAIN_FILTERS, kernel=PLAIN_KERNELS, blocks=PLAIN_BLOCKS, activation=tuple(SLOPES))

    @classmethod
    def parse(cls, text: str) -> PlainCell:
        if (match := re.fullmatch(rf"{_SHAPE}-([a-z]+)(-wide)?", text)) is None:
            raise ValueError(
                f"{text[:60]!r} is not a cell: write plain-fFILTERS-kKERNEL-bBLOCKS-ACTIVATION[-wide], "
                "such as plain-f16-k3-b2-relu"
            )
        _, filters, kernel, blocks, activation, wide = match.groups()
        return cls(int(filters), int(kernel), int(blocks), activation, wide is not None)

    def __str__(self) -> str:
        return f"plain-f{self.filters}-k{self.kernel}-b{self.blocks}-{self.activation}{'-wide' * self.wide}"

    @property
    def features(self) -> list[bool]:
        """Filters, kernel, blocks and activation, each one-hot, and wide."""
        shape = _one_hot(self, filters=PLAIN_FILTERS, kernel=PLAIN_KERNELS, blocks=PLAIN_BLOCKS)
        return [*shape, *_one_hot(self, activation=tuple(SLOPES)), self.wide]

    @property
    def reach(self) -> int:
        return self.blocks * (self.kernel > 1)

    @property
    def traits(self) -> list[float]:
        return [self.kernel == 2, self.kernel == 3, self.blocks, self.activation == "leaky", self.wide]

    def layers(self, inputs: int) -> list[Layer]:
        count = self.blocks * (2 if self.kernel == 2 else 1)
        return [Layer(self.filters if i else inputs, self.filters, self.kernel) for i in range(count)]

    @classmethod
    def tail(cls, inputs: int, scale: int) -> list[Layer]:
        return [Layer(inputs, scale**2, 1)]


AnyCell = Cell | PlainCell


def parse_cell(text: str) -> AnyCell:
    return PlainCell.parse(text) if text.startswith("plain-") else Cell.parse(text)


def _check(cell: AnyCell, **allowed: tuple) -> None:
    for name, choices in allowed.items():
        if getattr(cell, name) not in choices:
            listed = ", ".join(map(str, choices))
            raise ValueError(f"cell '{cell}': {name} must be one of {listed}, not {getattr(cell, name)}")


def _one_hot(cell: AnyCell, **allowed: tuple) -> list[bool]:
    return [getattr(cell, name) == choice for name, choices in allowed.items() for choice in choices]


# All 192 spellings. 24 of them repeat their neighbour, which leaves 168 distinct cells.
CELLS = tuple(Cell(*choice) for choice in product(KINDS, FILTERS, KERNELS, BLOCKS, (False, True)))
# Engines work on 8 or 16 channels at a time, so a narrower cell is hardly quicker and the search is not offered it.
PLAIN_CELLS = tuple(
    PlainCell(*choice) for choice in product((16, 32, 48), PLAIN_KERNELS, PLAIN_BLOCKS, SLOPES, (False, True))
)
