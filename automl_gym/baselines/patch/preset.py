"""What the presets of every library share: budgets in the classifier's steps, seeding, predicting and saving."""

import abc
import copy
import math
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from automl_gym.agents.patch import PatchAugment
from automl_gym.agents.patch.networks import Actor, divergence, divergence_bound, overshoot_penalty
from automl_gym.agents.patch.policy_file import load_policy, save_policy
from automl_gym.baselines.extras import borrowed_generators
from automl_gym.envs.patch_aug import Observation, PatchAugEnv
from automl_gym.runs import seeded

from .settings import DQNSettings, PresetSettings
from .view import View

GREEDY = 1e6  # Q-values times this are logits from which the best action is drawn


class Preset(abc.ABC):
    """Keywords are the fields of `Settings`. `algorithm` is the library's own object and `adapter` its env."""

    Settings: ClassVar[type[PresetSettings]]
    Adapter: ClassVar[Any]
    alone: ClassVar[bool] = False
    keeps_rollout_on_device: ClassVar[bool] = False

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, **settings: Any) -> None:
        self.settings: Any = self.Settings(**settings)
        self.adapter = self.Adapter(env, alone=self.alone, normalise=True)
        self.view: View = self.adapter.view
        self.env, self.seed, self.rollouts = env.batched, seed, 0
        if self.env.ranks > 1:
            raise ValueError("the other libraries' agents run in one process: use a built-in one for several")
        kept = self.settings.rollout + getattr(self.settings, "replay", 0)
        self.view.check_rollout(kept, on_device=self.keeps_rollout_on_device)
        with borrowed_generators(seed, device=self.env.device):
            self.algorithm = self.build()
        for parameter in self._layers()[-1].parameters():
            nn.init.zeros_(parameter)  # the policy starts as random patches
        self._predicting = torch.Generator(self.env.device).manual_seed(seed)

    @abc.abstractmethod
    def build(self) -> Any:
        """The library's algorithm, with an actor or Q-network of three linear layers and ReLUs."""

    @abc.abstractmethod
    def improve(self) -> None:
        """Collects one rollout and learns from it."""

    @abc.abstractmethod
    def actor(self) -> nn.Module:
        """The part of `networks` that chooses."""

    @abc.abstractmethod
    def networks(self) -> nn.Module:
        """All the weights."""

    @abc.abstractmethod
    def optimizer(self) -> Any:
        """What trains them."""

    def learn(self, steps: int | None = None) -> Self:
        """Trains the classifier and the policy for `steps` steps, in whole rollouts, or until the env is finished."""
        for _ in range(math.ceil((self.env.total_steps if steps is None else steps) / self.settings.rollout)):
            if self.env.finished:
                break
            self.rollouts += 1
            # Seeded anew for each rollout, so a checkpoint needs no random state and chunks of any size agree.
            with borrowed_generators(self.seed, self.rollouts, device=self.env.device), torch.enable_grad():
                self.improve()
        return self

    @property
    def epsilon(self) -> float:
        """Q-learning's chance of a random action, for each agent on its own."""
        progress = self.env.steps / max(1, self.settings.exploration * self.env.total_steps)
        return 1 - min(1, progress) * (1 - self.settings.final_epsilon)

    def entropy_weight(self) -> float:
        """For the next update. The built-in agents add a penalty to their loss; a library can be given its slope."""
        if (bound := divergence_bound(self.settings.max_divergence, self.env.reward)) is None:
            return self.settings.entropy_weight
        now = divergence(self._log_probabilities()).requires_grad_()
        return self.settings.entropy_weight + torch.autograd.grad(overshoot_penalty(now, bound), now)[0].item()

    def predict(self, seen: Observation | None = None, *, deterministic: bool = False) -> Tensor:
        """Actions [B, N] for `env.batched.observe()`, which is also the default. Q-learning does not explore here."""
        seen = self.env.observe(alone=self.alone) if seen is None else seen
        return self._as_actor().predict(seen, None if deterministic else self._predicting)

    @torch.no_grad()
    def metrics(self) -> dict[str, float]:
        """`entropy`: an agent's, in nats, on the current batch. Q-learning adds `epsilon`, and counts it in."""
        chances = self._log_probabilities().exp()
        exploring = {"epsilon": self.epsilon} if isinstance(self.settings, DQNSettings) else {}
        chances = chances.lerp(torch.full_like(chances, 1 / len(self.env.ops)), exploring.get("epsilon", 0))
        return {"entropy": torch.special.entr(chances).sum(2).mean().item(), **exploring}

    def transform(self) -> PatchAugment:
        """The policy as it stands, as a batch transform that needs neither the env nor the library."""
        return PatchAugment.from_policy(self.env, self._as_actor())

    def save(self, path: str | Path) -> None:
        """One safetensors file, for both `load` and `PatchAugment.load`. The libraries' own formats are pickles."""
        transform = self.transform()
        about = {"agent": self._name(), "settings": self.settings, "seed": self.seed}
        weights = transform.state_dict() | self._saved().state_dict(prefix="learner.")
        save_policy(path, weights, transform.describe() | {"learner": about})

    @classmethod
    def load(cls, path: str | Path, env: PatchAugEnv) -> Self:
        """The saved networks, acting in `env`. Its classifier is not touched."""
        weights, description = load_policy(path)
        about = description.get("learner", {})
        if about.get("agent") != cls._name():
            raise ValueError(f"{path} was saved by {about.get('agent', 'PatchAugment')}, not by {cls._name()}")
        agent = cls(env, seed=about["seed"], **about["settings"])
        if (description["ops"], description["actor"]) != (list(env.ops), agent._as_actor().options):
            raise ValueError(f"{path} does not fit this env: it was trained with other operations or features")
        saved = agent._saved()
        saved.load_state_dict({name: weights[f"learner.{name}"] for name in saved.state_dict()})
        return agent

    def state_dict(self) -> dict[str, Any]:
        state = {"networks": self.networks().state_dict(), "optimizer": self.optimizer().state_dict()}
        return copy.deepcopy(state) | {"view": self.view.state_dict(), "rollouts": self.rollouts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.networks().load_state_dict(state["networks"])
        self.optimizer().load_state_dict(copy.deepcopy(state["optimizer"]))
        self.view.load_state_dict(state["view"])
        self.rollouts = state["rollouts"]

    @classmethod
    def _name(cls) -> str:
        return f"{cls.Adapter.__name__} {cls.__name__}"

    def _saved(self) -> nn.Module:
        return nn.ModuleDict({"networks": self.networks(), "scales": self.view.scales})

    def _layers(self) -> list[nn.Linear]:
        return [layer for layer in self.actor().modules() if isinstance(layer, nn.Linear)]

    @property
    def _sharpness(self) -> float:
        return GREEDY if isinstance(self.settings, DQNSettings) else 1

    @torch.no_grad()
    def _log_probabilities(self) -> Tensor:
        """[B, N, ops], on the current batch."""
        first, second, last = self._layers()
        return (self._sharpness * last(second(first(self.view.observe()[0]).relu()).relu())).log_softmax(2)

    @torch.no_grad()
    def _as_actor(self) -> Actor:
        """The library's weights in the built-in actor, which is the same function with its first layer split in two."""
        features, (first, second, last) = self.view.features, self._layers()
        with seeded(0):
            actor = Actor(features=features, hidden=self.settings.hidden, ops=len(self.env.ops), alone=self.alone)
        weights = [first.weight[:, :features], first.bias, *([] if self.alone else [first.weight[:, features:]])]
        weights += [second.weight, second.bias, self._sharpness * last.weight, self._sharpness * last.bias]
        for parameter, weight in zip(actor.network.parameters(), weights, strict=True):
            parameter.copy_(weight)
        actor.patch_scale, actor.image_scale = self.view.scales.patch_scale, self.view.scales.image_scale
        return actor.to(self.env.device)
