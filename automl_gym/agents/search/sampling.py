"""Strategies with no population: random search, and a policy that learns alone."""

from collections.abc import Callable

import numpy as np

from automl_gym.agents.search.controller import Controller, play
from automl_gym.agents.search.settings import StrategySettings
from automl_gym.envs.sr_search import SRSearchEnv

Strategy = Callable[[SRSearchEnv, StrategySettings, int], None]
"""Spends the env's budget. It must depend on nothing but its settings, its seed and the scores, or it cannot resume."""

PATIENCE = 20


def random_search(env: SRSearchEnv, settings: StrategySettings, seed: int = 0) -> None:
    """Uniform draws without repeats. None depends on a score, so workers get them in large batches."""
    board, random = env.scoreboard, np.random.default_rng(seed)
    while not env.finished:
        board.score(env.space.sample_new(min(board.remaining, 16 * settings.population), board.results, random))


def reinforce(env: SRSearchEnv, settings: StrategySettings, seed: int = 0) -> None:
    """The LSTM controller alone, which is rewarded for PSNR and knows of costs only through the masks."""
    controller, random = Controller(env.space, rate=settings.controller_rate, seed=seed), np.random.default_rng(seed)

    def update() -> None:
        controller.learn(play(env, [tuple(row) for row in controller.sample(settings.population, random).tolist()]))

    learn_until_finished(env, update, settings, seed)


def learn_until_finished(env: SRSearchEnv, update: Callable[[], object], settings: StrategySettings, seed: int) -> None:
    """Repeats a policy's update. Repeats cost no budget, so once it has settled, random search spends what is left."""
    fruitless = 0
    while not env.finished and fruitless < PATIENCE:
        before = env.evaluations
        update()
        fruitless = 0 if env.evaluations > before else fruitless + 1
    random_search(env, settings, seed)
