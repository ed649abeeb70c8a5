import math

import numpy as np
import pytest

from automl_gym.agents.search import Controller, StrategySettings, moremnas, random_search, screened
from automl_gym.agents.search.controller import play
from automl_gym.agents.search.operators import cross, improved_crowding, natural, prior_regularised, roulette
from automl_gym.envs.sr_search import SRSearchEnv
from automl_gym.sr import Space


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_improved_crowding_distance_by_hand():
    objectives = np.array([[1, 5, 7], [0, 10, 7], [10, 0, 7], [4, 4, 7]], float)
    assert improved_crowding(objectives) == pytest.approx([0.3 + 0.5, np.inf, np.inf, 0.6 + 0.1])


@pytest.mark.parametrize("points", [1, 2, 5])
def test_crossover_takes_that_many_cells_from_anywhere(points, random):
    children = cross(np.zeros((99, 7), int), np.ones((99, 7), int), points, random)
    assert (children.sum(axis=1) == points).all()
    assert children.any(axis=0).all()


def test_each_mutation_does_what_the_paper_says(random):
    space = Space(max_mult_adds=50e9)
    parents = np.array([space.sample(random) for _ in range(100)])
    changed, copied, cheap = (
        natural(space, parents, random),
        prior_regularised(parents, random),
        roulette(space, 100, random),
    )
    assert ((changed != parents).sum(axis=1) == 1).all()
    assert space.fits(np.vstack([changed, cheap])).all()
    assert all(len(set(child)) == 1 and child[0] in parent for child, parent in zip(copied, parents, strict=True))
    free = Space()
    uniform = np.array([free.sample(random) for _ in range(200)])
    assert free.costs(roulette(free, 200, random))[:, 0].mean() < 0.6 * free.costs(uniform)[:, 0].mean()


def test_the_controller_learns_a_sequence_and_nothing_from_failures(random):
    choices, wanted = ["conv-f16-k1-b1", "conv-f16-k3-b1", "inv-f16-k1-b1", "inv-f32-k1-b1"], [2, 0, 1]

    def evaluator(architecture):
        genome = env.space.encode(architecture)
        return math.nan if genome == (3, 3, 3) else 30 + np.equal(genome, wanted).sum()

    env = SRSearchEnv(evaluator=evaluator, cells=3, choices=choices, budget=64)
    assert play(env, [(3, 3, 3), (0, 0, 0)]).actions.tolist() == [[0, 0, 0]]
    controller = Controller(env.space, rate=0.02)
    for _ in range(40):
        controller.learn(play(env, list(map(tuple, controller.sample(16, random).tolist()))))
    assert (controller.sample(50, random) == wanted).all(axis=1).mean() > 0.8


def test_on_the_table_screening_beats_the_paper_and_the_paper_beats_chance():
    def hypervolume(strategy, seed):
        env = SRSearchEnv(evaluator="table", budget=72)
        strategy(env, StrategySettings(), seed)
        return env.hypervolume()

    means = [np.mean([hypervolume(each, seed) for seed in range(3)]) for each in (random_search, moremnas, screened)]
    assert means == sorted(means)


@pytest.mark.parametrize("bad", [{"population": 1}, {"natural": -1}, {"mutation_rate": 2}, {"crowding": "none"}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValueError, match="must"):
        StrategySettings(**bad)
