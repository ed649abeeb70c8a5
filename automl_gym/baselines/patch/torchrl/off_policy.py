"""Learners that factor a team's Q into its agents', on TorchRL's losses and mixers, from a replay of recent steps."""

import abc
from typing import Any, ClassVar

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import Tensor, nn
from torchrl.modules import QValueModule
from torchrl.modules.models.multiagent import QMixer, VDNMixer
from torchrl.objectives import DDPGLoss, HardUpdate, LossModule, ValueEstimators
from torchrl.objectives.multiagent import QMixerLoss

from automl_gym.agents.patch import Policy
from automl_gym.baselines.patch.settings import FACMACSettings, QMIXSettings, TeamQSettings

from .preset import ACTION, OBSERVATION, REWARD, TorchRLPreset

VALUES, CHOSEN_VALUE = ("agents", "action_value"), ("agents", "chosen_action_value")
SEEN = (OBSERVATION, "state")
REPLAYED: Any = (*SEEN, ACTION, *(("next", key) for key in (*SEEN, "reward", "done", "terminated")))


class OffPolicyPreset(TorchRLPreset):
    Settings: ClassVar[type[TeamQSettings]] = TeamQSettings

    @abc.abstractmethod
    def make_loss(self) -> LossModule:
        """The library's loss, with target networks."""

    @abc.abstractmethod
    def explore(self, observation: Tensor) -> Tensor:
        """The actions to collect with."""

    def total_loss(self, teams: TensorDictBase) -> Tensor:
        return self.algorithm(teams)["loss"]

    def build(self) -> LossModule:
        loss = self.make_loss()
        loss.make_value_estimator(ValueEstimators.TD0, gamma=self.settings.gamma)
        self._targets = HardUpdate(loss, value_network_update_interval=0)
        self._optimizer = torch.optim.Adam(self.networks.parameters(), self.settings.learning_rate, fused=True)
        self._replay: TensorDictBase | None = None  # [rollouts, teams], written round and round
        return loss

    def improve(self) -> None:
        rollout = self.collect(TensorDictModule(self.explore, [OBSERVATION], [ACTION])).reshape(-1)
        rollout["next", "reward"] = rollout["next", REWARD].mean(-2)
        rollout, kept = rollout.select(*REPLAYED), -(-self.settings.replay // self.settings.rollout)
        if self._replay is None:
            self._replay = rollout.new_zeros(torch.Size([kept, len(rollout)]))
        self._replay[(self.rollouts - 1) % kept] = rollout
        teams = self._replay[: self.rollouts].reshape(-1)
        for _ in range(self.settings.updates):
            loss = self.total_loss(teams[torch.randint(len(teams), (self.settings.sample,), device=self.env.device)])
            self._optimizer.zero_grad()
            loss.backward()
            self._optimizer.step()
        if self.rollouts % self.settings.target_interval == 0:
            self._targets.step()

    def explorers(self, observation: Tensor) -> Tensor:
        """[B, agents]: who acts at random. Each agent tosses its own coin."""
        return torch.rand(observation.shape[:2], device=observation.device) < self.epsilon

    def state_dict(self) -> dict[str, Any]:
        replay = {} if self._replay is None else self._replay.clone().to_dict()
        return super().state_dict() | {"replay": replay, "targets": [each.clone() for each in self._target_weights()]}

    @torch.no_grad()
    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for weights, saved in zip(self._target_weights(), state["targets"], strict=True):
            weights.copy_(saved)
        self._replay = None
        if replay := state["replay"]:
            self._replay = TensorDict(replay, replay["state"].shape[:2], device=self.env.device).clone()

    def _target_weights(self) -> list[Tensor]:
        targets = [each for name, each in self.algorithm.named_children() if name.startswith("target_")]
        return [weights for target in targets for weights in target.values(True, True)]


class VDN(OffPolicyPreset):
    """Sunehag et al., 2018: a team's Q is the sum of its agents'. Keywords are the fields of `TeamQSettings`."""

    learns_q = True

    def mixer(self) -> TensorDictModule:
        return TensorDictModule(VDNMixer(self.env.team_size, self.env.device), [CHOSEN_VALUE], ["chosen_action_value"])

    def make_loss(self) -> QMixerLoss:
        values = TensorDictModule(self.policy.network, [OBSERVATION], [VALUES])
        best = QValueModule("categorical", VALUES, out_keys=[ACTION, VALUES, CHOSEN_VALUE])
        return QMixerLoss(TensorDictSequential(values, best), self.mixer(), action_space="categorical")

    def explore(self, observation: Tensor) -> Tensor:
        best = self.policy.network(observation).argmax(-1)
        return torch.where(self.explorers(observation), torch.randint_like(best, self.env.actions.size), best)


class QMIX(VDN):
    """Rashid et al., 2018: a team's Q rises with each agent's, in a way that depends on the image's state."""

    Settings = QMIXSettings

    def mixer(self) -> TensorDictModule:
        mixer = QMixer((self.view.features,), self.settings.mixer_width, self.env.team_size, self.env.device)
        self.networks["mixer"] = mixer
        return TensorDictModule(mixer, [CHOSEN_VALUE, "state"], ["chosen_action_value"])


class RelaxedActor(nn.Module):
    """Draws continuous actions that have gradients: the operation by straight-through Gumbel-softmax."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.network, self.distribution = policy.network, policy.distribution

    def forward(self, observation: Tensor) -> Tensor:
        choice: Any = self.distribution(self.network(observation))
        scores = nn.functional.gumbel_softmax(choice.log_probabilities, hard=True)
        a, b = ((scores.detach() * shape).sum(-1, keepdim=True) for shape in choice.shapes)
        magnitude = torch.distributions.Kumaraswamy(a, b, validate_args=False).icdf(
            torch.rand_like(a).clamp(0.01, 0.99)
        )
        return torch.cat([scores, magnitude], -1)


class ActionValue(nn.Module):
    """An agent's Q: for each operation or none, a parabola in the magnitude whose terms come from `network`."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, observation: Tensor, action: Tensor) -> Tensor:
        level, slope, bend = self.network(observation).chunk(3, -1)
        scores, magnitude = action[..., :-1], 2 * action[..., -1:] - 1
        return (scores * (level + magnitude * (slope + magnitude * bend))).sum(-1, keepdim=True)


class FACMAC(OffPolicyPreset):
    """Peng et al., 2021, for continuous actions: DDPG with a critic that adds up its agents' Q values.

    Keywords are the fields of `FACMACSettings`.
    """

    Settings = FACMACSettings
    game: ClassVar[dict[str, Any]] = {"actions": "continuous"}

    def make_loss(self) -> DDPGLoss:
        if self.env.actions.discrete:
            raise ValueError(f'this agent needs actions="continuous", and the env has {self.env.actions.kind} actions')
        self._actor, choices = RelaxedActor(self.policy), self.env.actions.size - 1
        critic = TensorDictSequential(
            TensorDictModule(ActionValue(self.add_critic(3 * choices)), [OBSERVATION, ACTION], [CHOSEN_VALUE]),
            TensorDictModule(VDNMixer(self.env.team_size, self.env.device), [CHOSEN_VALUE], ["state_action_value"]),
        )
        return DDPGLoss(TensorDictModule(self._actor, [OBSERVATION], [ACTION]), critic, delay_actor=True)

    def explore(self, observation: Tensor) -> Tensor:
        drawn = self._actor(observation).clamp(0, 1)
        operations = torch.randint(-1, len(self.env.ops), drawn.shape[:2], device=drawn.device)
        random = self.env.actions.encode(operations, torch.rand_like(drawn[..., 0]))  # type: ignore[attr-defined]
        return torch.where(self.explorers(observation)[..., None], random, drawn)

    def total_loss(self, teams: TensorDictBase) -> Tensor:
        losses, outputs = self.algorithm(teams), self.policy.network(teams[OBSERVATION])
        # As in MADDPG, a small pull towards 0 keeps the outputs from where their gradients vanish.
        spread = (
            self.settings.entropy_weight * self.policy.distribution(outputs).entropy() - 1e-3 * outputs.square().mean()
        )
        return losses["loss_value"] + losses["loss_actor"] - self.env.team_size * spread
