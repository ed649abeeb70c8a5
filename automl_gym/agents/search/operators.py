"""MoreMNAS's crossover, hierarchical mutation and crowding distance, as pymoo operators. None has side effects."""

from collections.abc import Container
from typing import Any

import numpy as np
from pymoo.core.crossover import Crossover
from pymoo.core.duplicate import DuplicateElimination
from pymoo.core.mutation import Mutation
from pymoo.core.population import Population

from automl_gym.agents.search.controller import Controller, draw_masked
from automl_gym.agents.search.settings import StrategySettings
from automl_gym.sr.space import Genome, Space


def improved_crowding(objectives: np.ndarray, **_: Any) -> np.ndarray:
    """Eq. 2 for `[n, K]`: the sum of the gaps to the next individual alone. Each objective's ends are always kept."""
    order = objectives.argsort(axis=0, kind="stable")
    ordered = np.take_along_axis(objectives, order, axis=0)
    span = ordered[-1] - ordered[0]
    gaps = np.diff(ordered, axis=0, append=ordered[-1:]) / np.where(span > 0, span, 1)
    gaps[[0, -1]] = np.where(span > 0, np.inf, 0)
    return np.take_along_axis(gaps, order.argsort(axis=0), axis=0).sum(axis=1)


def cross(first: np.ndarray, second: np.ndarray, points: int, random: np.random.Generator) -> np.ndarray:
    """`first [n, cells]`, with the cells at `points` random positions taken from `second`."""
    return np.where(random.random(first.shape).argsort(axis=1) < points, second, first)


def roulette(space: Space, count: int, random: np.random.Generator) -> np.ndarray:
    """Whole models. Each takes one of the space's costs, and cells by how much of its logarithm they save."""
    genomes, objective = np.zeros((count, space.cells), np.int64), random.integers(len(space.objectives), size=count)
    for position in range(space.cells):
        log_costs = np.log(space.next_costs(genomes[:, :position])[np.arange(count), :, objective])
        savings = log_costs.max(axis=1, keepdims=True) - log_costs + 0.1  # the dearest cell keeps a small chance
        genomes[:, position] = draw_masked(space, genomes[:, :position], np.log(savings), random)
    return genomes


def natural(space: Space, genomes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One cell of each becomes another that fits."""
    changed = [space.redraw(genome, int(random.integers(space.cells)), random, change=True) for genome in genomes]
    return np.array(changed, np.int64).reshape(genomes.shape)


def prior_regularised(genomes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One cell of each is copied to every position."""
    count, cells = genomes.shape
    return genomes[np.arange(count), random.integers(cells, size=count), None].repeat(cells, axis=1)


class CellCrossover(Crossover):
    def __init__(self, points: int) -> None:
        super().__init__(n_parents=2, n_offsprings=1, prob=1.0)
        self.points = points

    def _do(self, problem: Any, X: np.ndarray, *_: Any, random_state: Any = None, **__: Any) -> np.ndarray:
        return cross(X[0], X[1], self.points, random_state)[None]


class HierarchicalMutation(Mutation):
    def __init__(self, space: Space, controller: Controller | None, settings: StrategySettings) -> None:
        super().__init__(prob=settings.mutation_rate)
        self.space, self.controller = space, controller
        self.shares = np.array(settings.weights) / sum(settings.weights)

    def _do(self, problem: Any, X: np.ndarray, *_: Any, random_state: Any = None, **__: Any) -> np.ndarray:
        random, children = random_state, X.copy()
        kinds = random.choice(len(self.shares), size=len(X), p=self.shares)
        by_controller, by_roulette, by_nature, by_prior = (np.flatnonzero(kinds == kind) for kind in range(4))
        if self.controller is not None:
            children[by_controller] = self.controller.sample(len(by_controller), random)
        children[by_roulette] = roulette(self.space, len(by_roulette), random)
        children[by_nature] = natural(self.space, X[by_nature], random)
        children[by_prior] = prior_regularised(X[by_prior], random)
        return children


class NewAndAffordable(DuplicateElimination):
    """Drops children that cost too much or that were ever evaluated; pymoo itself knows only the living."""

    def __init__(self, space: Space, seen: Container[Genome]) -> None:
        super().__init__()
        self.space, self.seen = space, seen

    def _do(self, pop: Population, other: Population | None, is_duplicate: np.ndarray) -> np.ndarray:
        taken = set() if other is None else set(genomes_of(other))
        for index, genome in enumerate(genomes_of(pop)):
            is_duplicate[index] = genome in taken or genome in self.seen or not self.space.allows(genome)
            taken.add(genome)
        return is_duplicate


def genomes_of(population: Population | None) -> list[Genome]:
    return [] if population is None else [tuple(individual.X.tolist()) for individual in population]
