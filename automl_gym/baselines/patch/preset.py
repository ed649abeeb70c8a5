"""What the presets of every library share: a `Policy` whose network the library trains, seeding, and checkpoints."""

import abc
import copy
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from automl_gym.agents.patch import Learner, Policy
from automl_gym.agents.patch.distributions import Choice, divergence_bound, overshoot_penalty
from automl_gym.agents.patch.networks import PatchNetwork
from automl_gym.baselines.extras import borrowed_generators
from automl_gym.envs.patch_aug import PatchAugEnv

from .preset_migration import current_checkpoint, current_weights
from .settings import PresetSettings, ReplaySettings
from .view import PolicyView, View


class Preset(Learner):
    """Keywords are the fields of `Settings`. `algorithm` is the library's own object and `adapter` its env."""

    Settings: ClassVar[type[PresetSettings]]
    Adapter: ClassVar[Any]
    learns_q: ClassVar[bool] = False
    keeps_rollout_on_device: ClassVar[bool] = False

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, **settings: Any) -> None:
        super().__init__(env, seed=seed, **settings)
        if self.env.ranks > 1:
            raise ValueError("the other libraries' agents run in one process: use a built-in one for several")
        self.rollouts, self.rollout_steps = 0, self.settings.rollout * self.env.game.rounds
        options = {"hidden": self.settings.hidden, "blind": self.settings.blind, "alone": self.alone}
        with borrowed_generators(seed, device=self.env.device):
            self.policy = Policy.for_env(self.env, output="values" if self.learns_q else "logits", **options)
            self.view = PolicyView(env, self.policy)
            kept = self.settings.rollout + getattr(self.settings, "replay", 0)
            self.view.check_rollout(kept * self.env.game.rounds, on_device=self.keeps_rollout_on_device)
            self.adapter = self.adapt(self.view)
            self.networks = nn.ModuleDict({"actor": self.policy.network})
            self.algorithm = self.build()

    @abc.abstractmethod
    def build(self) -> Any:
        """The library's algorithm over `policy.network`. Any other network that it needs goes into `networks`."""

    @abc.abstractmethod
    def improve(self) -> None:
        """Collects `rollout_steps` steps of the adapter and learns from them."""

    @abc.abstractmethod
    def optimizer(self) -> Any:
        """What trains `networks`."""

    @classmethod
    def name(cls) -> str:
        return f"{cls.Adapter.__name__} {cls.__name__}"

    def adapt(self, view: View) -> Any:
        return self.Adapter(view)

    def advance(self) -> None:
        self.rollouts += 1
        # Seeded anew for each rollout, so a checkpoint needs no random state and chunks of any size agree.
        with borrowed_generators(self.seed, self.rollouts, device=self.env.device), torch.enable_grad():
            self.improve()

    def add_critic(self, outputs: int = 1) -> nn.Module:
        """A network on what one agent sees."""
        critic = PatchNetwork(self.view.features, self.settings.hidden, outputs, alone=self.alone)
        self.networks["critic"] = critic.to(self.env.device)
        return critic

    @property
    def epsilon(self) -> float:
        """An off-policy learner's chance of a random action, for each agent on its own."""
        progress = self.env.steps / max(1, self.settings.exploration * self.env.total_steps)
        return 1 - min(1, progress) * (1 - self.settings.final_epsilon)

    def entropy_weight(self) -> float:
        """For the next update. The built-in agents add a penalty to their loss; a library can be given its slope."""
        if (bound := divergence_bound(self.settings.max_divergence, self.env.reward)) is None:
            return self.settings.entropy_weight
        now = self.policy.distribution(self._outputs()).divergence().requires_grad_()
        return self.settings.entropy_weight + torch.autograd.grad(overshoot_penalty(now, bound), now)[0].item()

    def metrics(self) -> dict[str, float]:
        """`entropy`: an agent's, in nats, on the current batch. Off-policy learners add `epsilon`."""
        outputs = self._outputs()
        exploring = {"epsilon": self.epsilon} if isinstance(self.settings, ReplaySettings) else {}
        choice = _epsilon_greedy(outputs, self.epsilon) if self.learns_q else self.policy.distribution(outputs)
        return {"entropy": choice.entropy().item(), **exploring}

    def saved_networks(self) -> nn.Module:
        return nn.ModuleDict({"networks": self.networks, "scales": self.view.scales})

    def load_networks(self, weights: dict[str, Tensor]) -> None:
        super().load_networks(current_weights(weights, self.networks))

    def state_dict(self) -> dict[str, Any]:
        state = {"networks": self.networks.state_dict(), "optimizer": self.optimizer().state_dict()}
        return copy.deepcopy(state) | {"view": self.view.state_dict(), "rollouts": self.rollouts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = current_checkpoint(state, self.networks)
        self.networks.load_state_dict(state["networks"])
        self.optimizer().load_state_dict(copy.deepcopy(state["optimizer"]))
        self.view.load_state_dict(state["view"])
        self.rollouts = state["rollouts"]

    @torch.no_grad()
    def _outputs(self) -> Tensor:
        """The network's, on the current batch. Looking leaves the moving averages alone."""
        return self.policy.network(self.policy.standardise(self.env.observe(alone=self.alone)))


def _epsilon_greedy(values: Tensor, epsilon: float) -> Choice:
    best = (values == values.amax(-1, keepdim=True)).float()
    chances = (1 - epsilon) * best / best.sum(-1, keepdim=True) + epsilon / values.shape[-1]
    return Choice(chances.clamp(min=1e-30).log())
