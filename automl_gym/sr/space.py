"""The architectures that a search may choose from, and which choices still fit its cost limits."""

import math
from collections.abc import Container, Iterator, Sequence
from itertools import islice

import numpy as np

from automl_gym.sr.architecture import HEAD, MAX_CELLS, Architecture, Cost, check_scale, cost_of, frame_cost
from automl_gym.sr.cells import CELLS, FILTERS, Cell

Genome = tuple[int, ...]
"""An architecture as indices into `Space.choices`."""

START = FILTERS.index(HEAD.outputs)
SWEEPS = 4


class Space:
    """Rows of `cells` cells, each one of `choices`, that cost no more than the limits."""

    def __init__(
        self,
        *,
        cells: int = 7,
        choices: Sequence[Cell] = CELLS,
        scale: int = 2,
        max_mult_adds: float | None = None,
        max_parameters: float | None = None,
    ) -> None:
        check_scale(scale)
        if not 1 <= cells <= MAX_CELLS or not choices:
            raise ValueError(f"a space needs 1 to {MAX_CELLS} cells, not {cells}, and at least one choice of cell")
        self.cells, self.choices, self.scale = cells, tuple(choices), scale
        self.limits = np.array([math.inf if limit is None else limit for limit in (max_mult_adds, max_parameters)])
        self._index = {cell: index for index, cell in reversed(list(enumerate(self.choices)))}
        self.canonical = [self._index[cell] for cell in self.choices]  # a cell's first spelling stands for both
        self.distinct = np.array(self.canonical) == np.arange(len(self.choices))
        self._widths = np.array([FILTERS.index(cell.filters) for cell in self.choices])
        # [the input's width, choice, (mult-adds, parameters)]
        self.cell_costs = np.array([[cost_of(cell.layers(w), scale) for cell in self.choices] for w in FILTERS])
        self._frames = np.array([frame_cost(width, scale) for width in FILTERS])
        self._moves = [np.column_stack([costs, self._widths]).tolist() for costs in self.cell_costs]
        self._endings = self._cheapest_endings()
        self.cheapest = Cost(*self._endings[cells][START].min(axis=0).tolist())
        self.dearest = self._dearest()
        self._constrained = not (self.limits >= self.dearest).all()
        self._everything = np.ones(len(self.choices), bool)
        if not self.mask(()).any():
            raise ValueError(
                f"no architecture of {cells} cells meets max_mult_adds={max_mult_adds} and max_parameters="
                f"{max_parameters}: the cheapest has {self.cheapest.mult_adds:,} mult-adds and "
                f"{self.cheapest.parameters:,} parameters"
            )

    def decode(self, genome: Sequence[int]) -> Architecture:
        return Architecture(tuple([self.choices[index] for index in genome]))

    def encode(self, architecture: Architecture) -> Genome:
        if len(architecture.cells) != self.cells or not all(cell in self._index for cell in architecture.cells):
            raise ValueError(f"'{architecture}' is not {self.cells} cells from this space's choices")
        return tuple(self._index[cell] for cell in architecture.cells)

    def cost(self, genome: Sequence[int]) -> Cost:
        """`costs` for one, in plain Python, which at this size is ten times quicker than NumPy."""
        mult_adds, parameters, width = 0, 0, START
        for choice in genome:
            more_mult_adds, more_parameters, width = self._moves[width][choice]
            mult_adds, parameters = mult_adds + more_mult_adds, parameters + more_parameters
        frame = self._frames[width].tolist()
        return Cost(mult_adds + frame[0], parameters + frame[1])

    def allows(self, genome: Sequence[int]) -> bool:
        return not self._constrained or bool((self.limits >= self.cost(genome)).all())

    def costs(self, genomes: np.ndarray) -> np.ndarray:
        """`[n, cells]` to mult-adds and parameters `[n, 2]`."""
        widths = self._widths[genomes]
        inputs = np.empty_like(widths)
        inputs[:, 0], inputs[:, 1:] = START, widths[:, :-1]
        return self.cell_costs[inputs, genomes].sum(axis=1) + self._frames[widths[:, -1]]

    def fits(self, genomes: np.ndarray) -> np.ndarray:
        """Which of `[n, cells]` meet the limits."""
        return np.asarray((self.costs(genomes) <= self.limits).all(axis=1))

    def mask(self, prefix: Sequence[int]) -> np.ndarray:
        """Which choices can follow `prefix` and still be completed within the limits."""
        if not self._constrained:
            return self._everything.copy()
        inputs = [START, *self._widths[list(prefix)]]
        room = self.limits - self.cell_costs[inputs[:-1], list(prefix)].sum(axis=0)
        endings = self._endings[self.cells - len(prefix) - 1][self._widths]
        return (self.cell_costs[inputs[-1], :, None] + endings <= room).all(axis=2).any(axis=1)

    def redraw(self, genome: Sequence[int], position: int, random: np.random.Generator, *, change: bool) -> Genome:
        """Draws one position anew, evenly among the cells that fit there. With `change`, not the one that it holds."""
        variants = np.tile(genome, (len(self.choices), 1))
        variants[:, position] = np.arange(len(self.choices))
        allowed = self.distinct & self.fits(variants) if self._constrained else self.distinct.copy()
        allowed[genome[position]] &= not change
        return tuple(variants[_pick(allowed, random)].tolist()) if allowed.any() else tuple(genome)

    def sample(self, random: np.random.Generator) -> Genome:
        """One architecture, close to uniform over those that fit.

        Under the masks alone the first cells would spend the whole allowance, so Gibbs sweeps even it out.
        """
        genome: Genome = ()
        for _ in range(self.cells):
            genome += (_pick(self.distinct & self.mask(genome), random),)
        for _ in range(SWEEPS if self._constrained else 0):
            for position in range(self.cells):
                genome = self.redraw(genome, position, random, change=False)
        return genome

    def sample_new(self, count: int, seen: Container[Genome], random: np.random.Generator) -> list[Genome]:
        """`count` different architectures that are not in `seen`, or all that are left if there are fewer."""
        found: dict[Genome, None] = {}
        draws = (self.sample(random) for _ in range(20 * count))
        for source in (draws, self.genomes()):  # listing takes over when draws keep missing what little is left
            fresh = (genome for genome in source if genome not in seen and genome not in found)
            for genome in islice(fresh, count - len(found)):
                found[genome] = None
        return list(found)

    def genomes(self, prefix: Genome = ()) -> Iterator[Genome]:
        """Every architecture that fits, in order."""
        if len(prefix) == self.cells:
            yield prefix
            return
        for choice in np.flatnonzero(self.distinct & self.mask(prefix)).tolist():
            yield from self.genomes((*prefix, choice))

    def size(self, at_most: int) -> int:
        """How many architectures fit, counting no further than `at_most`."""
        return sum(1 for _ in islice(self.genomes(), at_most))

    def _cheapest_endings(self) -> list[np.ndarray]:
        """By cells to come, `[the input's width, k, 2]`: the costs of the endings that no other beats on both."""
        endings = [self._frames[:, None]]
        for _ in range(self.cells):
            fronts = [_undominated((c[:, None] + endings[-1][self._widths]).reshape(-1, 2)) for c in self.cell_costs]
            longest = max(map(len, fronts))
            endings.append(np.stack([np.resize(front, (longest, 2)) for front in fronts]))
        return endings

    def _dearest(self) -> Cost:
        ending = self._frames
        for _ in range(self.cells):
            ending = (self.cell_costs + ending[self._widths]).max(axis=1)
        return Cost(*ending[START].tolist())


def _pick(allowed: np.ndarray, random: np.random.Generator) -> int:
    indices = np.flatnonzero(allowed)
    return int(indices[random.integers(len(indices))])


def _undominated(costs: np.ndarray) -> np.ndarray:
    costs = costs[np.lexsort(costs.T[::-1])]
    return costs[np.r_[True, costs[1:, 1] < np.minimum.accumulate(costs[:-1, 1])]]
