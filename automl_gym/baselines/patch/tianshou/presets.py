"""tianshou's PPO, A2C and DQN, set up for hundreds of slots and steps that are dear."""

import abc
import math
from functools import partial
from typing import Any

import numpy as np
import torch
from tianshou import algorithm as algorithms
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import TorchOptimizerFactory
from tianshou.data import ReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step, torch_device
from torch import nn

from automl_gym.baselines.patch.distribution import PolicyDistribution
from automl_gym.baselines.patch.preset import Preset
from automl_gym.baselines.patch.settings import A2CSettings, PPOSettings, ReplaySettings

from .env import PatchVectorEnv, collect

REPLAYED = ("obs", "act", "rew", "terminated", "truncated", "done", "obs_next")  # in `from_data`'s order


class Network(nn.Module):
    """A network as tianshou calls it: on arrays, and with a recurrent state that is not used."""

    def __init__(self, network: nn.Module, *, returns_state: bool = True) -> None:
        super().__init__()
        self.network, self.returns_state = network, returns_state

    def forward(self, obs: Any, state: Any = None, info: Any = None) -> Any:
        outputs = self.network(torch.as_tensor(obs, dtype=torch.float32, device=torch_device(self)))
        return (outputs, state) if self.returns_state else outputs


class TianshouPreset(Preset):
    Adapter = PatchVectorEnv

    def improve(self) -> None:
        with policy_within_training_step(self.algorithm.policy):
            self.update(collect(self.algorithm.policy, self.adapter, self.rollout_steps))

    @abc.abstractmethod
    def update(self, rollout: ReplayBuffer) -> None:
        """Learns from what was just collected."""

    def optimizer(self) -> Any:
        return self.algorithm.optim

    def _adam(self) -> TorchOptimizerFactory:
        return TorchOptimizerFactory(torch.optim.Adam, lr=self.settings.learning_rate, fused=True)


class OnPolicyPreset(TianshouPreset):
    def improve(self) -> None:
        self.algorithm.ent_coef = self.entropy_weight()
        super().improve()

    def _make_on_policy(self, kind: Any, **options: Any) -> Any:
        settings = self.settings
        policy = ProbabilisticActorPolicy(
            actor=Network(self.policy.network),  # type: ignore[arg-type]
            dist_fn=partial(PolicyDistribution, policy=self.policy),
            action_space=self.view.action_space,
            action_scaling=False,
            action_bound_method=None,
        )
        return kind(
            policy=policy,
            critic=Network(self.add_critic(), returns_state=False),
            optim=self._adam(),
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            vf_coef=settings.value_weight,
            max_grad_norm=settings.max_grad_norm,
            max_batchsize=self.rollout_steps * self.view.slots,
            **options,
        )


class PPO(OnPolicyPreset):
    Settings = PPOSettings

    def build(self) -> algorithms.PPO:
        # Centring the advantages would erase a reward that the whole batch shares.
        return self._make_on_policy(algorithms.PPO, eps_clip=self.settings.clip, advantage_normalization=False)

    def update(self, rollout: ReplayBuffer) -> None:
        size = max(2, math.ceil(len(rollout) / self.settings.minibatches))
        self.algorithm.update(rollout, batch_size=size, repeat=self.settings.epochs)


class A2C(OnPolicyPreset):
    Settings = A2CSettings

    def build(self) -> algorithms.A2C:
        return self._make_on_policy(algorithms.A2C)

    def update(self, rollout: ReplayBuffer) -> None:
        self.algorithm.update(rollout, batch_size=None, repeat=1)


class Independent(A2C):
    """The paper's single-agent ablation: actor and critic see one patch, cropped alone."""

    alone = True


class DQN(TianshouPreset):
    Settings = ReplaySettings
    learns_q = True

    def build(self) -> algorithms.DQN:
        self._replay: list[list[np.ndarray]] = []  # whole rollouts: the library's buffers add and draw slot by slot
        algorithm = algorithms.DQN(
            policy=DiscreteQLearningPolicy(model=Network(self.policy.network), action_space=self.view.action_space),
            optim=self._adam(),
            gamma=self.settings.gamma,
            target_update_freq=self.settings.target_interval * self.settings.updates,
            huber_loss_delta=1.0,
        )
        self.networks["target"] = algorithm.model_old.module.network  # type: ignore[union-attr, assignment]
        return algorithm

    def improve(self) -> None:
        self.algorithm.policy.set_eps_training(self.epsilon)
        self.algorithm._iter = (self.rollouts - 1) * self.settings.updates
        super().improve()

    def update(self, rollout: ReplayBuffer) -> None:
        kept = math.ceil(self.settings.replay / self.settings.rollout)
        self._replay = [*self._replay, [getattr(rollout, name) for name in REPLAYED]][-kept:]
        for _ in range(self.settings.updates):
            rows = torch.randint(len(rollout), (self.settings.sample,)).numpy()
            shares = np.array_split(rows, len(self._replay))
            drawn = [[column[share] for column in old] for old, share in zip(self._replay, shares, strict=True)]
            self.algorithm.update(ReplayBuffer.from_data(*map(np.concatenate, zip(*drawn, strict=True))), sample_size=0)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"replay": [[torch.tensor(column) for column in old] for old in self._replay]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._replay = [[column.numpy(force=True) for column in old] for old in state["replay"]]
