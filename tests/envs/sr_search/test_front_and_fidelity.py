import math

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from automl_gym.agents.search import StrategySettings, random_search, reinforce
from automl_gym.envs.sr_search import SRSearchEnv
from automl_gym.sr import Evaluation, Evaluator
from automl_gym.tasks.search import SEARCH_TASKS


class Staged(Evaluator):
    """Reach helps and width does not. A score is 1 dB lower at a quarter of the way."""

    fidelities, baseline, identity = (0.25, 1.0), 29.0, "staged"

    def __init__(self):
        self.work = 0.0

    def evaluate(self, architectures, fidelity=1.0, states=None):
        self.work += sum(fidelity - (state or 0) for state in states)
        return [Evaluation(self.full(each) - (fidelity < 1), state=fidelity) for each in architectures]

    @staticmethod
    def full(architecture):
        return 30 + math.log(1 + sum(cell.reach for cell in architecture.cells))


def searched(**options):
    env = SRSearchEnv(**{"evaluator": Staged(), "space": "plain", "budget": 80, **options})
    random_search(env, StrategySettings())
    return env


def play(env, genome):
    env.reset()
    return [env.step(action) for action in genome][-1]


def test_early_stopping_keeps_the_front_for_a_part_of_the_work():
    whole, stopping = searched(), searched(early_stopping=True)
    assert stopping.hypervolume() == whole.hypervolume()
    assert stopping.scoreboard.evaluator.work == stopping.scoreboard.work < 0.7 * whole.scoreboard.evaluator.work
    genome, stopped = [(g, c) for g, c in stopping.scoreboard.results.items() if c.fidelity < 1][-1]
    assert stopped.psnr == pytest.approx(whole.scoreboard.results[genome].psnr)
    assert play(stopping, genome)[4]["status"] == "stopped early"
    assert all(candidate.fidelity == 1 for candidate in stopping.front())


@pytest.mark.parametrize("filled_early", [False, True])
def test_a_cache_of_any_fidelity_changes_no_course(filled_early, tmp_path):
    def outcome(env):
        return [candidate._replace(seconds=0) for candidate in env.scoreboard.results.values()]

    searched(budget=20, early_stopping=filled_early, cache=tmp_path)
    for early in (True, False):
        assert outcome(searched(budget=20, early_stopping=early, cache=tmp_path)) == outcome(
            searched(budget=20, early_stopping=early)
        )
    assert searched(budget=20, early_stopping=True, cache=tmp_path).scoreboard.evaluator.work == 0


def test_the_plain_space_trades_psnr_against_time_within_its_limit():
    env = searched(max_latency=0.04)
    assert max(candidate.latency for candidate in env.scoreboard.results.values()) <= 0.04
    times, scores = zip(*((candidate.latency, candidate.psnr) for candidate in env.front()), strict=True)
    assert (list(times), list(scores)) == (sorted(times), sorted(scores))


def test_hypervolume_rewards_add_up_to_the_hypervolume_and_the_front_is_observed():
    env, paid = SRSearchEnv(evaluator="table", budget=40, reward="hypervolume"), []
    check_env(env.sibling(), skip_render_check=True)
    genomes = env.space.sample_new(20, env.scoreboard.results, np.random.default_rng(0))
    before = env.hypervolume()
    env.scoreboard.score(genomes[:10])  # as a vector env does, ahead of its episodes
    for genome in genomes * 2:
        observation, reward, *_ = play(env, genome)
        paid.append(reward)
    assert sum(paid) == pytest.approx(env.hypervolume() - before)
    assert not any(paid[20:])
    *heights, spent = observation[-17:]
    assert (heights, heights[-1], spent) == (sorted(heights), 1, pytest.approx(env.evaluations / 40))


def test_past_the_budget_a_new_network_is_paid_about_what_it_is_worth():
    env = searched()
    genomes = env.space.sample_new(60, env.scoreboard.results, np.random.default_rng(1))
    paid = np.array([play(env, genome)[1] for genome in genomes])
    worth = np.array([10 ** ((Staged.full(env.space.decode(genome)) - 29) / 10) for genome in genomes])
    assert (paid.mean(), env.evaluations) == (pytest.approx(worth.mean(), rel=0.02), 80)
    assert np.corrcoef(paid, worth)[0, 1] > 0.8


def test_paid_for_hypervolume_a_lone_controller_beats_random_search():
    task, scores = SEARCH_TASKS["sr-table-v0"], []
    for seed in range(3):
        reinforce(env := task.make(), StrategySettings(), seed)
        scores.append(task.score(env.hypervolume()))
    assert np.mean(scores) > 0.3


def test_the_tasks_reference_is_what_random_search_gets():
    task, volumes = SEARCH_TASKS["sr-table-v0"], []
    for seed in range(12):
        random_search(env := task.make(), StrategySettings(), seed)
        volumes.append(env.hypervolume())
    assert abs(task.score(np.mean(volumes))) < 0.25
    assert task.score(1.0) == 1
    with pytest.raises(TypeError, match="budget"):
        task.make(budget=1000)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"evaluator": "table", "data": "/no/such"}, "no use for data"),
        ({"evaluator": "table", "cache": "unused"}, "no use for cache"),
        ({"evaluator": "table", "space": "paper"}, "not of the paper space"),
        ({"steps": 5, "recipe": "paper"}, "no use for recipe and steps"),
        ({"space": "flat"}, "space must be"),
        ({"space": "plain", "max_latency": 0.001}, "takes 0.0"),
        ({"space": "plain", "max_latency": math.nan}, "no architecture"),
        ({"space": "plain", "latency": True}, "cost already"),
        ({"evaluator": lambda architecture: 30, "early_stopping": True}, "lower fidelities"),
        ({"reward": "volume"}, "reward must be"),
        ({"reward": "hypervolume", "vector_reward": True}, "counts costs already"),
    ],
)
def test_an_argument_that_cannot_take_effect_is_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        SRSearchEnv(**{"evaluator": Staged(), **options})
