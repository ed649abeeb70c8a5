"""Stable-Baselines3's PPO as the search's controller."""

from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor

from automl_gym.agents.search import StrategySettings
from automl_gym.agents.search.sampling import learn_until_finished
from automl_gym.baselines.extras import borrowed_generators
from automl_gym.baselines.search import slots
from automl_gym.envs.sr_search import SRSearchEnv, score_together


class SearchVecEnv(DummyVecEnv):
    """`size` episodes in step over one live env, whose candidates train side by side."""

    def __init__(self, env: SRSearchEnv, size: int) -> None:
        super().__init__([lambda: slots.Slot(env)] * size)
        self._siblings = self.get_attr("sibling")

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict]]:
        score_together(self._siblings, self.actions.tolist())
        observations, rewards, dones, infos = super().step_wait()
        return observations, slots.relative(rewards, infos), dones, infos


class MaskedPolicy(ActorCriticPolicy):
    """Takes only the actions that the mask at the end of its observation allows."""

    def extract_features(self, obs: Any, features_extractor: Any = None) -> Any:
        self._observations = obs  # the library hands its action head nothing but the hidden layer
        return super().extract_features(obs, features_extractor)

    def get_distribution(self, obs: Any) -> Distribution:
        self._observations = obs
        return super().get_distribution(obs)

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Distribution:
        return self.action_dist.proba_distribution(slots.masked(self.action_net(latent_pi), self._observations))


def make_ppo(env: SRSearchEnv, population: int) -> PPO:
    """The preset: each update is on one episode from each of `population` slots."""
    agent = PPO(
        MaskedPolicy,
        SearchVecEnv(env, population),
        n_steps=env.space.cells,
        batch_size=env.space.cells * population,
        n_epochs=slots.EPOCHS,
        learning_rate=slots.RATE,
        ent_coef=slots.ENTROPY_WEIGHT,
        gamma=1.0,
        gae_lambda=1.0,
        policy_kwargs={"net_arch": [slots.HIDDEN] * 2},
        device="cpu",
    )
    agent.set_logger(Logger(None, []))  # the default one makes a temporary folder at every call of learn
    return agent


def ppo(env: SRSearchEnv, settings: StrategySettings, seed: int = 0) -> None:
    with borrowed_generators(seed):
        agent = make_ppo(env, settings.population)
        learn_until_finished(env, lambda: agent.learn(1, reset_num_timesteps=False), settings, seed)
