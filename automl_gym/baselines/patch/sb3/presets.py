"""Stable-Baselines3's PPO, A2C and DQN, set up for hundreds of slots and steps that are dear."""

import copy
import math
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from automl_gym.agents.patch import Policy
from automl_gym.baselines.patch.distribution import PolicyDistribution
from automl_gym.baselines.patch.preset import Preset
from automl_gym.baselines.patch.settings import A2CSettings, PPOSettings, ReplaySettings

from .env import PatchVecEnv

REPLAYED = ("observations", "next_observations", "actions", "rewards", "dones")


class SB3Distribution(PolicyDistribution):
    def get_actions(self, deterministic: bool = False) -> Tensor:
        return self.mode if deterministic else self.sample()


class SharedActorCritic(ActorCriticPolicy):
    """The library's policy class, over the networks that it is given."""

    def __init__(self, *arguments: Any, policy: Policy, critic: nn.Module, **options: Any) -> None:
        self._given = policy, critic
        options |= {"net_arch": []}
        super().__init__(*arguments, **options)

    def _build(self, lr_schedule: Any) -> None:
        self._build_mlp_extractor()
        self.action_net, self.value_net = self._given[0].network, self._given[1]  # type: ignore[assignment]
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), fused=True)

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Any:
        return SB3Distribution(self.action_net(latent_pi), self._given[0])


class SharedQ(DQNPolicy):
    """The library's policy class, over the network that it is given and a copy for the target."""

    def __init__(self, *arguments: Any, network: nn.Module, **options: Any) -> None:
        self._given = iter([network, copy.deepcopy(network)])
        options |= {"net_arch": [], "optimizer_kwargs": {"fused": True}}
        super().__init__(*arguments, **options)

    def make_q_net(self) -> QNetwork:
        made = super().make_q_net()
        made.q_net = next(self._given)  # type: ignore[assignment]
        return made


class SB3Preset(Preset):
    Adapter = PatchVecEnv

    def improve(self) -> None:
        self.algorithm.set_env(self.adapter)  # makes it look again, in case the env was stepped or restored meanwhile
        self.algorithm.learn(self.rollout_steps * self.view.slots, reset_num_timesteps=False, log_interval=None)

    def optimizer(self) -> torch.optim.Optimizer:
        return self.algorithm.policy.optimizer

    def _make(self, kind: Any, policy: Any, **options: Any) -> Any:
        settings = self.settings
        options |= {"learning_rate": settings.learning_rate, "gamma": settings.gamma, "device": self.env.device}
        algorithm = kind(policy, self.adapter, **options)
        algorithm.set_logger(Logger(None, []))  # the default one makes a temporary folder at every call of learn
        return algorithm


class OnPolicyPreset(SB3Preset):
    def improve(self) -> None:
        self.algorithm.ent_coef = self.entropy_weight()
        super().improve()

    def _make_on_policy(self, kind: Any, **options: Any) -> Any:
        settings = self.settings
        return self._make(
            kind,
            SharedActorCritic,
            policy_kwargs={"policy": self.policy, "critic": self.add_critic()},
            n_steps=self.rollout_steps,
            gae_lambda=settings.gae_lambda,
            vf_coef=settings.value_weight,
            max_grad_norm=settings.max_grad_norm,
            normalize_advantage=False,  # centring would erase a reward that the whole batch shares
            **options,
        )


class PPO(OnPolicyPreset):
    Settings = PPOSettings

    def build(self) -> sb3.PPO:
        settings = self.settings
        size = max(2, math.ceil(self.rollout_steps * self.view.slots / settings.minibatches))
        return self._make_on_policy(sb3.PPO, batch_size=size, n_epochs=settings.epochs, clip_range=settings.clip)


class A2C(OnPolicyPreset):
    Settings = A2CSettings

    def build(self) -> sb3.A2C:
        return self._make_on_policy(sb3.A2C, use_rms_prop=False)


class Independent(A2C):
    """The paper's single-agent ablation: actor and critic see one patch, cropped alone."""

    alone = True


class SlotwiseDQN(sb3.DQN):
    """The library tosses one coin for all slots, so a whole batch explores or none of it. Here each has its own."""

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]:
        actions, state = self.policy.predict(observation, state, episode_start, deterministic)
        if deterministic:
            return actions, state
        explores = torch.rand(actions.shape) < self.exploration_rate
        return np.where(explores, torch.randint(int(self.action_space.n), actions.shape), actions), state  # type: ignore[attr-defined]


class DQN(SB3Preset):
    Settings = ReplaySettings
    learns_q = True

    def build(self) -> SlotwiseDQN:
        settings, slots = self.settings, self.view.slots
        algorithm = self._make(
            SlotwiseDQN,
            SharedQ,
            policy_kwargs={"network": self.policy.network},
            buffer_size=settings.replay * self.env.game.rounds * slots,
            replay_buffer_kwargs={"handle_timeout_termination": False},
            learning_starts=0,
            batch_size=settings.sample,
            train_freq=self.rollout_steps,
            gradient_steps=settings.updates,
            target_update_interval=settings.target_interval * self.rollout_steps * slots,
        )
        algorithm.exploration_schedule = lambda progress: algorithm.exploration_rate  # its own restarts at each learn
        self.networks["target"] = algorithm.q_net_target.q_net
        return algorithm

    def improve(self) -> None:
        self.algorithm.exploration_rate = self.epsilon
        self.algorithm._n_calls = (self.rollouts - 1) * self.rollout_steps
        super().improve()

    def state_dict(self) -> dict[str, Any]:
        buffer = self.algorithm.replay_buffer
        replay = {name: torch.tensor(getattr(buffer, name)) for name in REPLAYED}
        return super().state_dict() | {"replay": replay, "position": buffer.pos, "full": buffer.full}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        buffer = self.algorithm.replay_buffer
        buffer.pos, buffer.full = state["position"], state["full"]
        for name in REPLAYED:
            getattr(buffer, name)[:] = state["replay"][name].numpy(force=True)
