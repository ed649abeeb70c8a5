"""The reinforced evolution, on pymoo's NSGA-II by ask and tell."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2, binary_tournament
from pymoo.core.mating import Mating
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from pymoo.operators.selection.tournament import TournamentSelection
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding
from pymoo.operators.survival.rank_and_crowding.metrics import FunctionalDiversity, calc_crowding_distance

from automl_gym.agents.search.controller import Controller, play
from automl_gym.agents.search.operators import (
    CellCrossover,
    HierarchicalMutation,
    NewAndAffordable,
    genomes_of,
    improved_crowding,
)
from automl_gym.agents.search.screening import screen
from automl_gym.agents.search.settings import StrategySettings
from automl_gym.envs.sr_search import Scoreboard, SRSearchEnv
from automl_gym.envs.sr_search.front import objectives
from automl_gym.sr.space import Genome

CROWDING = {"improved": improved_crowding, "original": calc_crowding_distance}
MATING_ROUNDS = 8  # tries at new children, after which random ones fill the generation
SCREENED_CHILDREN = 200
FAILED = 1e9  # the constraint violation of a failed candidate


def moremnas(env: SRSearchEnv, settings: StrategySettings, seed: int = 0) -> None:
    """The paper's method."""
    evolve(env, settings, seed, first=2 * settings.population, children=settings.population)


def nsga2(env: SRSearchEnv, settings: StrategySettings, seed: int = 0) -> None:
    """Plain NSGA-II: the same crossover, with natural mutation alone and the original crowding distance."""
    moremnas(env, replace(settings, reinforced=0, roulette=0, natural=1, prior=0, crowding="original"), seed)


def screened(env: SRSearchEnv, settings: StrategySettings, seed: int = 0) -> None:
    """The paper's method, breeding far more children than it trains. A fitted predictor of PSNR picks among them."""
    evolve(env, settings, seed, first=settings.population, children=max(SCREENED_CHILDREN, 4 * settings.population))


def evolve(env: SRSearchEnv, settings: StrategySettings, seed: int, *, first: int, children: int) -> None:
    """Starts from `first` uniform draws. Each generation breeds `children` and trains a population's worth of them."""
    board, space, size = env.scoreboard, env.space, settings.population
    random = np.random.default_rng(seed)
    genomes = space.sample_new(min(first, board.remaining), board.results, random)
    if not genomes:
        return
    controller = Controller(space, rate=settings.controller_rate, seed=seed) if settings.reinforced else None
    algorithm = _algorithm(board, controller, settings, genomes, children, int(random.integers(2**63)))
    algorithm.ask()
    while True:
        board.score(genomes)
        if env.finished:
            return
        if controller is not None:
            controller.learn(play(env, genomes))
        algorithm.tell(_population(board, genomes))
        genomes, wanted = genomes_of(algorithm.ask()), min(size, board.remaining)
        if len(genomes) < wanted:
            genomes += space.sample_new(wanted - len(genomes), {*board.results, *genomes}, random)
        genomes = screen(board, genomes, wanted) if len(genomes) > size else genomes[:wanted]


class _NSGA2(NSGA2):
    def _initialize_advance(self, infills: Population | None = None, **options: Any) -> None:
        """The first generation competes for the population's places like any other; pymoo would keep all of it."""
        self._advance(**options)


def _algorithm(
    board: Scoreboard,
    controller: Controller | None,
    settings: StrategySettings,
    first: Sequence[Genome],
    children: int,
    seed: int,
) -> NSGA2:
    mating = Mating(
        TournamentSelection(binary_tournament),
        CellCrossover(settings.crossover_points),
        HierarchicalMutation(board.space, controller, settings),
        eliminate_duplicates=NewAndAffordable(board.space, board.results),
        n_max_iterations=MATING_ROUNDS,
    )
    # Both distances go through the same wrapper, so that comparing them compares nothing else.
    crowding = FunctionalDiversity(CROWDING[settings.crowding], filter_out_duplicates=False)
    algorithm = _NSGA2(
        pop_size=settings.population,
        n_offsprings=children,
        sampling=np.array(first),
        mating=mating,
        survival=RankAndCrowding(crowding_func=crowding),
    )
    problem = Problem(n_var=board.space.cells, n_obj=1 + len(board.costs), n_ieq_constr=1)
    return algorithm.setup(problem, termination=NoTermination(), seed=seed)


def _population(board: Scoreboard, genomes: Sequence[Genome]) -> Population:
    """A failure is a constraint violation, since pymoo would let a NaN objective sit on the first front."""
    values, violations = np.zeros((len(genomes), 1 + len(board.costs))), np.full((len(genomes), 1), FAILED)
    for row, genome in enumerate(genomes):
        if (candidate := board.results[genome]).psnr is not None:
            values[row] = objectives([candidate], board.costs)[0]
            violations[row] = max(0.0, board.min_psnr - candidate.psnr)
    return Population.new(X=np.array(genomes), F=values, G=violations)
