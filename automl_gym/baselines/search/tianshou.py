"""tianshou's PPO as the search's controller."""

from typing import Any

import numpy as np
import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic
from tianshou.utils.torch_utils import policy_within_training_step

from automl_gym.agents.search import StrategySettings
from automl_gym.agents.search.sampling import learn_until_finished
from automl_gym.baselines.extras import borrowed_generators
from automl_gym.baselines.search import slots
from automl_gym.envs.sr_search import SRSearchEnv, score_together


class SearchVectorEnv(DummyVectorEnv):
    """`size` episodes in step over one live env, whose candidates train side by side."""

    def __init__(self, env: SRSearchEnv, size: int) -> None:
        made = [slots.Slot(env) for _ in range(size)]
        super().__init__([iter(made).__next__] * size)
        self._siblings = [slot.sibling for slot in made]

    def step(self, action: Any, id: Any = None) -> Any:
        score_together([self._siblings[slot] for slot in self._wrap_id(id)], action)
        observations, rewards, terminated, truncated, infos = super().step(action, id)
        return observations, slots.relative(rewards, infos), terminated, truncated, infos


class MaskedActor(DiscreteActor):
    """Takes only the actions that the mask at the end of its observation allows."""

    def forward(self, obs: Any, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        logits, state = super().forward(obs, state, info)
        return slots.masked(logits, torch.as_tensor(np.asarray(obs))), state


def make_ppo(env: SRSearchEnv) -> PPO:
    """The preset, with the same settings as Stable-Baselines3's."""
    slot = slots.Slot(env)

    def body() -> Net:
        shape = slot.observation_space.shape or ()
        return Net(state_shape=shape, hidden_sizes=[slots.HIDDEN] * 2, activation=torch.nn.Tanh)

    actor = MaskedActor(preprocess_net=body(), action_shape=len(env.space.choices), softmax_output=False)
    return PPO(
        policy=DiscreteActorPolicy(actor=actor, action_space=env.action_space),
        critic=DiscreteCritic(preprocess_net=body()),
        optim=AdamOptimizerFactory(lr=slots.RATE),
        ent_coef=slots.ENTROPY_WEIGHT,
        max_grad_norm=0.5,
        gamma=1.0,
        gae_lambda=1.0,
    )


def ppo(env: SRSearchEnv, settings: StrategySettings, seed: int = 0) -> None:
    steps = settings.population * env.space.cells
    with borrowed_generators(seed):
        agent, buffer = make_ppo(env), VectorReplayBuffer(steps, settings.population)
        collector: Collector = Collector(agent, SearchVectorEnv(env, settings.population), buffer)
        collector.reset()

        def update() -> None:
            with policy_within_training_step(agent.policy):
                collector.collect(n_step=steps)
                agent.update(buffer, batch_size=None, repeat=slots.EPOCHS)
            collector.reset_buffer(keep_statistics=True)

        learn_until_finished(env, update, settings, seed)
