"""MAPPO from TorchRL's parts: one actor for all patches, and a critic on the image's state."""

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl.envs import ExplorationType, set_exploration_type
from torchrl.modules import MLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from automl_gym.baselines.patch.preset import Preset
from automl_gym.baselines.patch.settings import PPOSettings

from .env import PatchTorchEnv

OBSERVATION, LOGITS = ("agents", "observation"), ("agents", "logits")
KEYS = {name: ("agents", name) for name in ("reward", "done", "terminated", "value", "advantage", "value_target")}


class TeamValue(nn.Module):
    """One value for an image, repeated for each of its agents."""

    def __init__(self, network: nn.Module, agents: int) -> None:
        super().__init__()
        self.network, self.agents = network, agents

    def forward(self, state: Tensor) -> Tensor:
        return self.network(state).unsqueeze(-2).expand(*state.shape[:-1], self.agents, 1)


class MAPPO(Preset):
    Settings = PPOSettings
    Adapter = PatchTorchEnv
    keeps_rollout_on_device = True

    def build(self) -> ClipPPOLoss:
        settings = self.settings
        self.policy = ProbabilisticActor(
            TensorDictModule(self._mlp(self.view.width, len(self.env.ops)), [OBSERVATION], [LOGITS]),
            in_keys={"logits": LOGITS},
            out_keys=[self.adapter.action_key],
            distribution_class=torch.distributions.Categorical,
            return_log_prob=True,
        )
        self.critic = self._critic()
        self._advantages = GAE(
            gamma=settings.gamma, lmbda=settings.gae_lambda, value_network=self.critic, vectorized=False
        ).to(self.env.device)
        loss = ClipPPOLoss(
            self.policy,
            self.critic,
            clip_epsilon=settings.clip,
            critic_coeff=settings.value_weight,
            loss_critic_type="l2",
            normalize_advantage=True,
            normalize_advantage_exclude_dims=(-2,),  # the agents
            functional=False,
        )
        self._advantages.set_keys(**KEYS)
        loss.set_keys(**KEYS)
        self._optimizer = torch.optim.Adam(self.networks().parameters(), settings.learning_rate, fused=True)
        return loss

    def improve(self) -> None:
        self.algorithm.entropy_coeff.fill_(self.entropy_weight())
        with torch.no_grad(), set_exploration_type(ExplorationType.RANDOM):
            rollout = self.adapter.rollout(self.settings.rollout, self.policy, break_when_any_done=False)
            for name in ("done", "terminated"):  # the estimator wants them in the rewards' shape
                ended = rollout["next", name].unsqueeze(-1)
                rollout["next", KEYS[name]] = ended.expand_as(rollout["next", KEYS["reward"]])
            images = self._advantages(rollout).exclude("next").reshape(-1)
        for _ in range(self.settings.epochs):
            for rows in torch.randperm(len(images), device=self.env.device).chunk(self.settings.minibatches):
                self._descend(images[rows])

    def actor(self) -> nn.Module:
        return self.policy

    def networks(self) -> nn.Module:
        return nn.ModuleDict({"policy": self.policy, "critic": self.critic})

    def optimizer(self) -> torch.optim.Optimizer:
        return self._optimizer

    def _descend(self, minibatch: TensorDictBase) -> None:
        losses = self.algorithm(minibatch)
        self._optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        nn.utils.clip_grad_norm_(self.networks().parameters(), self.settings.max_grad_norm)
        self._optimizer.step()

    def _critic(self) -> TensorDictModule:
        if self.env.settings.credit == "patch":  # each agent has a reward of its own, and so needs a value of its own
            return TensorDictModule(self._mlp(self.view.width, 1), [OBSERVATION], [KEYS["value"]])
        central = TeamValue(self._mlp(self.view.features, 1), self.env.patches)
        return TensorDictModule(central, ["state"], [KEYS["value"]])

    def _mlp(self, inputs: int, outputs: int) -> MLP:
        return MLP(inputs, outputs, num_cells=[self.settings.hidden] * 2, activation_class=nn.ReLU).to(self.env.device)
