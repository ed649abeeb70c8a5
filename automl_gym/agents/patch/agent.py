"""What every agent has: a loop that trains the classifier and, if it learns, a policy to predict with and to save."""

import abc
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.envs.patch_aug import Observation, PatchAugEnv
from automl_gym.envs.patch_aug.target import own_precision

from .policy import Policy
from .policy_file import LEARNER, load_policy, save_policy
from .settings import PolicySettings
from .transform import PatchAugment

Callback = Callable[[dict[str, float]], Any]


class Agent(Protocol):
    """What the commands need from an algorithm, which they build as `MyAgent(env, seed=seed)`.

    Where they exist, the commands also use:
        state_dict() and load_state_dict(state): for checkpoints, without which a run cannot be resumed.
        metrics(): a dict of numbers for the log, such as the policy's entropy.
        save(path): to write the trained policy.
        game, on the class: a dict of the env's options that it wants, wherever the user has not chosen.
        supports_distributed = True, on the class: it keeps its policy the same in all of torchrun's processes.
    """

    def __init__(self, env: PatchAugEnv, *, seed: int) -> None: ...

    def learn(self, steps: int) -> object:
        """Takes `steps` of the classifier's steps, or up to the end of a rollout more. It is called again and again."""


class Trainer(abc.ABC):
    """A base for agents, which gives them `learn`."""

    def __init__(self, env: PatchAugEnv, *, seed: int = 0) -> None:
        self.env, self.seed = env.batched, seed

    def learn(self, steps: int | None = None, callback: Callback | None = None) -> Self:
        """Trains for `steps` of the classifier's steps, or until the env is finished.

        After each, `callback` is given `step`, `loss`, any `reward`, and the `metrics()`. It stops by returning False.
        """
        env = self.env
        end = env.total_steps if steps is None else min(env.total_steps, env.position + steps)
        while env.position < end:
            with own_precision(env.device):
                self.advance()
            if callback is not None:
                figures = {name: mean.item() for name, mean in env.tally.latest.items()}
                if callback({"step": env.steps, **figures, **self.metrics()}) is False:
                    break
        return self

    @abc.abstractmethod
    def advance(self) -> None:
        """Plays at least one batch."""

    def metrics(self) -> dict[str, float]:
        return {}


class Learner(Trainer):
    """A base for agents that learn a `policy`. Keywords are the fields of `Settings`."""

    Settings: ClassVar[type[PolicySettings]] = PolicySettings
    alone: ClassVar[bool] = False  # whether an agent sees nothing of the rest of its image
    policy: Policy

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, **settings: Any) -> None:
        super().__init__(env, seed=seed)
        self.settings: Any = self.Settings(**settings)
        self._predicting = torch.Generator(self.env.device).manual_seed(seed)  # so that asking disturbs no training

    @classmethod
    def name(cls) -> str:
        """By which a file says who saved it."""
        return cls.__name__

    @abc.abstractmethod
    def saved_networks(self) -> nn.Module:
        """All the weights that `save` keeps."""

    def predict(self, seen: Observation | None = None, *, deterministic: bool = False) -> Tensor:
        """Actions [B, agents] for `env.batched.observe()`, which is also the default."""
        seen = self.env.observe(alone=self.alone) if seen is None else seen
        return self.policy.predict(seen, None if deterministic else self._predicting)

    def transform(self) -> PatchAugment:
        """The policy as it stands, as a batch transform that needs no env."""
        return PatchAugment.from_policy(self.env, self.policy)

    def save(self, path: str | Path) -> None:
        """One safetensors file, for both `load` and `PatchAugment.load`."""
        transform, about = self.transform(), {"agent": self.name(), "settings": self.settings, "seed": self.seed}
        weights = transform.state_dict() | self.saved_networks().state_dict(prefix=LEARNER)
        save_policy(path, weights, transform.describe() | {"learner": about})

    @classmethod
    def load(cls, path: str | Path, env: PatchAugEnv) -> Self:
        """The saved networks, acting in `env`. Its classifier is not touched."""
        weights, description = load_policy(path)
        about = description.get("learner", {})
        if about.get("agent") != cls.name():
            raise ValueError(f"{path} was saved by {about.get('agent', 'PatchAugment')}, not by {cls.name()}")
        agent, game = cls(env, seed=about["seed"], **about["settings"]), description["game"]
        for what, saved, here in [
            ("actions", game["action_kind"], agent.env.actions.kind),
            ("operations", game["operations"], list(agent.env.ops)),
            ("features", description["policy"]["features"], agent.policy.features),
        ]:
            if saved != here:
                raise ValueError(f"{path} does not fit this env: its {what} are {saved}, not {here}")
        agent.load_networks(
            {name.removeprefix(LEARNER): each for name, each in weights.items() if name.startswith(LEARNER)}
        )
        return agent

    def load_networks(self, weights: dict[str, Tensor]) -> None:
        self.saved_networks().load_state_dict(weights)

    def seeded_generator(self, generator: torch.Generator, number: int) -> torch.Generator:
        """For the `number`-th draw, so that a checkpoint needs no random state."""
        sequence = np.random.SeedSequence([self.seed, number, self.env.rank])
        return generator.manual_seed(int(sequence.generate_state(1, np.uint64)[0]))
