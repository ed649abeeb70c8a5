"""The architectures that a search may choose from, and which choices still fit its cost limits."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import islice

import numpy as np

from automl_gym.sr.architecture import MAX_CELLS, Architecture, Cost, check_scale, cost_of
from automl_gym.sr.cells import CELLS, PLAIN_CELLS, AnyCell, PlainCell
from automl_gym.sr.latency import LatencyModel, cell_work, frame_work

Genome = tuple[int, ...]
"""An architecture as indices into `Space.choices`."""

SPACES: dict[str, tuple[AnyCell, ...]] = {"paper": CELLS, "plain": PLAIN_CELLS}
COSTS = ("mult_adds", "parameters", "latency")
UNITS = np.array([1, 1, 1e6])  # latency is kept in whole microseconds, so that sums are exact
SWEEPS = 4
USUAL_CELLS = {False: 7, True: 4}  # by whether they are plain


class Space:
    """Rows of `cells` cells, each one of `choices`, that cost no more than the limits.

    `objectives` names the costs that a search trades against PSNR: the paper's two, or for plain cells latency.
    """

    def __init__(
        self,
        *,
        cells: int | None = None,
        choices: Sequence[AnyCell] = CELLS,
        scale: int = 2,
        max_mult_adds: float | None = None,
        max_parameters: float | None = None,
        max_latency: float | None = None,
        latency_model: LatencyModel | None = None,
    ) -> None:
        check_scale(scale)
        if cells is None:
            cells = USUAL_CELLS[bool(choices) and isinstance(choices[0], PlainCell)]
        if not 1 <= cells <= MAX_CELLS or not choices:
            raise ValueError(f"a space needs 1 to {MAX_CELLS} cells, not {cells}, and at least one choice of cell")
        if len({type(cell) for cell in choices}) > 1:
            raise ValueError("plain cells and the paper's cannot be mixed in one space")
        self.cells, self.choices, self.scale = cells, tuple(choices), scale
        self.plain = isinstance(self.choices[0], PlainCell)
        self.objectives = COSTS[2:] if self.plain else COSTS[:2]
        self._traded = [COSTS.index(name) for name in self.objectives]
        self._index = {cell: index for index, cell in reversed(list(enumerate(self.choices)))}
        self.canonical = [self._index[cell] for cell in self.choices]  # a cell's first spelling stands for both
        self.distinct = np.array(self.canonical) == np.arange(len(self.choices))
        self._tabulate_costs((latency_model or LatencyModel.load()) if self.plain or max_latency is not None else None)
        given = (max_mult_adds, max_parameters, max_latency)
        self._limits = np.round(np.array([math.inf if limit is None else limit for limit in given]) * UNITS, 6)
        lowest, highest = self._extreme(np.min), self._extreme(np.max)
        self.cheapest, self.dearest = Cost(*lowest[:2].tolist()), Cost(*highest[:2].tolist())
        # The range of the objectives within the limits
        self.lowest, self.highest = ((c / UNITS)[self._traded] for c in (lowest, np.minimum(highest, self._limits)))
        self._binding = np.flatnonzero(~(self._limits >= highest))
        self._constrained = bool(len(self._binding))
        self._endings = self._cheapest_endings() if self._constrained else []
        self._everything = np.ones(len(self.choices), bool)
        if not self.mask(()).any():
            asked = " and ".join(f"max_{n}={limit}" for n, limit in zip(COSTS, given, strict=True) if limit is not None)
            raise ValueError(
                f"no architecture of {cells} cells meets {asked}: the cheapest has {lowest[0]:,} mult-adds and "
                f"{lowest[1]:,} parameters" + (f", and takes {lowest[2] / 1e6:.4f} seconds" if lowest[2] else "")
            )

    def decode(self, genome: Sequence[int]) -> Architecture:
        return Architecture(tuple([self.choices[index] for index in genome]))

    def encode(self, architecture: Architecture) -> Genome:
        if len(architecture.cells) != self.cells or not all(cell in self._index for cell in architecture.cells):
            raise ValueError(f"'{architecture}' is not {self.cells} cells from this space's choices")
        return tuple(self._index[cell] for cell in architecture.cells)

    def first_spelling(self, genome: Sequence[int]) -> Genome:
        """The one genome that stands for all that spell the same network."""
        return tuple([self.canonical[choice] for choice in genome])

    def cost(self, genome: Sequence[int]) -> Cost:
        return Cost(*self._totals_of(genome)[:2])

    def latency(self, genome: Sequence[int]) -> float | None:
        """The predicted seconds, in a space where they are an objective or have a limit."""
        return self._totals_of(genome)[2] / 1e6 or None

    def allows(self, genome: Sequence[int]) -> bool:
        return not self._constrained or bool((self._limits >= self._totals_of(genome)).all())

    def costs(self, genomes: np.ndarray) -> np.ndarray:
        """`[n, cells]` to `[n, objectives]`."""
        return (self._totals(genomes) / UNITS)[:, self._traded]

    def next_costs(self, prefixes: np.ndarray) -> np.ndarray:
        """What each choice would add to the objectives after each of `[n, position]`, as `[n, choices, objectives]`."""
        inputs = self._widths[prefixes[:, -1]] if prefixes.shape[1] else np.full(len(prefixes), self._start)
        return (self._cell_costs[inputs] / UNITS)[..., self._traded]

    def fits(self, genomes: np.ndarray) -> np.ndarray:
        """Which of `[n, cells]` meet the limits."""
        return np.asarray((self._totals(genomes) <= self._limits).all(axis=1))

    def mask(self, prefix: Sequence[int]) -> np.ndarray:
        """Which choices can follow `prefix` and still be completed within the limits."""
        if not self._constrained:
            return self._everything.copy()
        inputs = [self._start, *self._widths[list(prefix)]]
        room = (self._limits - self._cell_costs[inputs[:-1], list(prefix)].sum(axis=0))[self._binding]
        endings = self._endings[self.cells - len(prefix) - 1][self._widths]
        return (self._cell_costs[inputs[-1]][:, None, self._binding] + endings <= room).all(axis=2).any(axis=1)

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

    def _tabulate_costs(self, model: LatencyModel | None) -> None:
        """A cell's costs depend only on the width before it, and the frame's only on the last width."""
        head, scale = self.choices[0].head, self.scale
        ending_in = {head.outputs: self.choices[0]} | {cell.filters: cell for cell in self.choices}
        widths = sorted(ending_in)
        self._start, self._widths = (
            widths.index(head.outputs),
            np.array([widths.index(c.filters) for c in self.choices]),
        )

        def of_cell(cell: AnyCell, inputs: int) -> list[int]:
            return [*cost_of(cell.layers(inputs), scale), model.of_work(cell_work(cell, inputs, scale)) if model else 0]

        def of_frame(last: AnyCell) -> list[int]:
            layers = [head, *last.tail(last.filters, scale)]
            return [*cost_of(layers, scale), model.of_work(frame_work(last, scale)) if model else 0]

        self._cell_costs = np.array([[of_cell(cell, width) for cell in self.choices] for width in widths])
        self._frames = np.array([of_frame(ending_in[width]) for width in widths])
        self._moves = [np.column_stack([costs, self._widths]).tolist() for costs in self._cell_costs]

    def _totals(self, genomes: np.ndarray) -> np.ndarray:
        widths = self._widths[genomes]
        inputs = np.empty_like(widths)
        inputs[:, 0], inputs[:, 1:] = self._start, widths[:, :-1]
        return self._cell_costs[inputs, genomes].sum(axis=1) + self._frames[widths[:, -1]]

    def _totals_of(self, genome: Sequence[int]) -> tuple[int, int, int]:
        """`_totals` for one, in plain Python, which at this size is ten times quicker than NumPy."""
        mult_adds, parameters, latency, width = 0, 0, 0, self._start
        for choice in genome:
            more_mult_adds, more_parameters, more_latency, width = self._moves[width][choice]
            mult_adds, parameters = mult_adds + more_mult_adds, parameters + more_parameters
            latency += more_latency
        frame = self._frames[width].tolist()
        return mult_adds + frame[0], parameters + frame[1], latency + frame[2]

    def _cheapest_endings(self) -> list[np.ndarray]:
        """By cells to come, `[the input's width, k, limits]`: the costs of the endings that no other beats on all."""
        endings, count = [self._frames[:, None, self._binding]], len(self._binding)
        for _ in range(self.cells - 1):
            sums = (costs[:, None, self._binding] + endings[-1][self._widths] for costs in self._cell_costs)
            fronts = [_undominated(costs.reshape(-1, count)) for costs in sums]
            longest = max(map(len, fronts))
            endings.append(np.stack([np.resize(front, (longest, count)) for front in fronts]))
        return endings

    def _extreme(self, pick: Callable[..., np.ndarray]) -> np.ndarray:
        """The lowest or the highest that each cost can be."""
        ending = self._frames
        for _ in range(self.cells):
            ending = pick(self._cell_costs + ending[self._widths], axis=1)
        return ending[self._start]


def _pick(allowed: np.ndarray, random: np.random.Generator) -> int:
    indices = np.flatnonzero(allowed)
    return int(indices[random.integers(len(indices))])


def _undominated(costs: np.ndarray) -> np.ndarray:
    front, costs = [], costs[np.lexsort(costs.T[::-1])]
    while len(costs):
        front.append(costs[0])
        costs = costs[(costs < costs[0]).any(axis=1)]
    return np.array(front)
