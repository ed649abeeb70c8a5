"""IPPO (de Witt et al., 2020) and MAPPO (Yu et al., 2022) on TorchRL's PPO loss. They differ only in the critic."""

from typing import ClassVar

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl.modules import ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from automl_gym.agents.patch.networks import CentralCritic
from automl_gym.baselines.patch.distribution import PolicyDistribution
from automl_gym.baselines.patch.settings import IPPOSettings, PPOSettings

from .preset import ACTION, OBSERVATION, REWARD, TorchRLPreset

LOGITS = ("agents", "logits")
KEYS = {name: ("agents", name) for name in ("reward", "done", "terminated", "value", "advantage", "value_target")}


class IPPO(TorchRLPreset):
    """Each agent's value comes from its own observation. Keywords are the fields of `IPPOSettings`."""

    Settings: ClassVar[type[PPOSettings]] = IPPOSettings

    def build(self) -> ClipPPOLoss:
        settings, critic = self.settings, self.critic()
        self.actor = ProbabilisticActor(
            TensorDictModule(self.policy.network, [OBSERVATION], [LOGITS]),
            in_keys={"logits": LOGITS},
            out_keys=[ACTION],
            distribution_class=PolicyDistribution,
            distribution_kwargs={"policy": self.policy},
            return_log_prob=True,
        )
        self._advantages = GAE(gamma=settings.gamma, lmbda=settings.gae_lambda, value_network=critic, vectorized=False)
        loss = ClipPPOLoss(
            self.actor,
            critic,
            clip_epsilon=settings.clip,
            critic_coeff=settings.value_weight,
            loss_critic_type="l2",
            normalize_advantage=False,  # centring would erase a reward that the whole batch shares
            functional=False,
        )
        self._advantages.to(self.env.device).set_keys(**KEYS)
        loss.set_keys(**KEYS)
        self._optimizer = torch.optim.Adam(self.networks.parameters(), settings.learning_rate, fused=True)
        return loss

    def critic(self) -> TensorDictModule:
        return TensorDictModule(self.add_critic(), [OBSERVATION], [KEYS["value"]])

    def improve(self) -> None:
        self.algorithm.entropy_coeff.fill_(self.entropy_weight())
        rollout = self.collect(self.actor)
        for name in ("done", "terminated"):  # the estimator wants them in the rewards' shape
            rollout["next", KEYS[name]] = rollout["next", name].unsqueeze(-1).expand_as(rollout["next", REWARD])
        with torch.no_grad():
            images = self._advantages(rollout).exclude("next").reshape(-1)
        for _ in range(self.settings.epochs):
            for rows in torch.randperm(len(images), device=self.env.device).chunk(self.settings.minibatches):
                self._descend(images[rows])

    def _descend(self, minibatch: TensorDictBase) -> None:
        losses = self.algorithm(minibatch)
        self._optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        nn.utils.clip_grad_norm_(self.networks.parameters(), self.settings.max_grad_norm)
        self._optimizer.step()


class TeamValue(nn.Module):
    """One value for an image, repeated for each of its agents."""

    def __init__(self, network: nn.Module, agents: int) -> None:
        super().__init__()
        self.network, self.agents = network, agents

    def forward(self, state: Tensor) -> Tensor:
        return self.network(state).unsqueeze(-2).expand(*state.shape[:-1], self.agents, 1)


class MAPPO(IPPO):
    """One value for the team, from the image's state. Keywords are the fields of `PPOSettings`."""

    Settings = PPOSettings

    def critic(self) -> TensorDictModule:
        if self.env.settings.credit == "patch":  # each agent has a reward of its own, and so needs a value of its own
            return super().critic()
        central = CentralCritic(self.view.features, self.settings.hidden).layers.to(self.env.device)
        self.networks["critic"] = central
        return TensorDictModule(TeamValue(central, self.env.team_size), ["state"], [KEYS["value"]])
