"""Stable-Baselines3's PPO, A2C and DQN, set up for hundreds of slots and steps that are dear."""

import math
import warnings
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from torch import nn

from automl_gym.baselines.patch.preset import Preset
from automl_gym.baselines.patch.settings import A2CSettings, DQNSettings, PPOSettings

from .env import PatchVecEnv

REPLAYED = ("observations", "next_observations", "actions", "rewards", "dones")


class SB3Preset(Preset):
    Adapter = PatchVecEnv

    def improve(self) -> None:
        self.algorithm.set_env(self.adapter)  # makes it look again, in case the env was stepped or restored meanwhile
        self.algorithm.learn(self.settings.rollout * self.view.slots, reset_num_timesteps=False, log_interval=None)

    def networks(self) -> nn.Module:
        return self.algorithm.policy

    def optimizer(self) -> torch.optim.Optimizer:
        return self.algorithm.policy.optimizer

    def _make(self, kind: Any, **options: Any) -> Any:
        settings = self.settings
        network = {"net_arch": [settings.hidden] * 2, "activation_fn": nn.ReLU, "optimizer_kwargs": {"fused": True}}
        options |= {"learning_rate": settings.learning_rate, "gamma": settings.gamma, "device": self.env.device}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are trying to run")  # advice for small batches: to leave the GPU
            algorithm = kind("MlpPolicy", self.adapter, policy_kwargs=network, **options)
        algorithm.set_logger(Logger(None, []))  # the default one makes a temporary folder at every call of learn
        return algorithm


class OnPolicyPreset(SB3Preset):
    def improve(self) -> None:
        self.algorithm.ent_coef = self.entropy_weight()
        super().improve()

    def actor(self) -> nn.Module:
        return nn.Sequential(self.algorithm.policy.mlp_extractor.policy_net, self.algorithm.policy.action_net)

    def _make_on_policy(self, kind: Any, **options: Any) -> Any:
        settings = self.settings
        return self._make(
            kind,
            n_steps=settings.rollout,
            gae_lambda=settings.gae_lambda,
            vf_coef=settings.value_weight,
            max_grad_norm=settings.max_grad_norm,
            normalize_advantage=True,
            **options,
        )


class PPO(OnPolicyPreset):
    Settings = PPOSettings

    def build(self) -> sb3.PPO:
        settings = self.settings
        size = max(2, math.ceil(settings.rollout * self.view.slots / settings.minibatches))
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
    Settings = DQNSettings

    def build(self) -> SlotwiseDQN:
        settings, slots = self.settings, self.view.slots
        algorithm = self._make(
            SlotwiseDQN,
            buffer_size=settings.replay * slots,
            replay_buffer_kwargs={"handle_timeout_termination": False},
            learning_starts=0,
            batch_size=settings.sample,
            train_freq=settings.rollout,
            gradient_steps=settings.updates,
            target_update_interval=settings.target_interval * settings.rollout * slots,
        )
        algorithm.exploration_schedule = lambda progress: algorithm.exploration_rate  # its own restarts at each learn
        return algorithm

    def improve(self) -> None:
        self.algorithm.exploration_rate = self.epsilon
        self.algorithm._n_calls = (self.rollouts - 1) * self.settings.rollout
        super().improve()

    def actor(self) -> nn.Module:
        return self.algorithm.q_net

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
