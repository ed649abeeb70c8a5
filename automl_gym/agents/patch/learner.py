"""What the on-policy learners share: the networks, collecting an episode, and saving. Each adds its own update."""

import abc
import copy
import math
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.envs.patch_aug import Observation, PatchAugEnv
from automl_gym.runs import seeded

from .networks import Actor, ActorCritic, divergence, divergence_bound, overshoot_penalty, sample
from .policy_file import load_policy, save_policy
from .rollout import Experience, advantages, standardised
from .settings import LearnerSettings
from .transform import PatchAugment


class Learner(abc.ABC):
    """Keywords are the fields of `Settings`."""

    Settings: ClassVar[type[LearnerSettings]] = LearnerSettings
    supports_distributed: ClassVar[bool] = True
    alone: ClassVar[bool] = False  # whether an agent is blind to the rest of its image

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, **settings: Any) -> None:
        self.env, self.seed = env.batched, seed
        self.settings: Any = self.Settings(**settings)
        features = self.env.crop_feature_size if self.alone else self.env.feature_size
        with seeded(seed):
            actor = Actor(features=features, hidden=self.settings.hidden, ops=len(env.ops), alone=self.alone)
            central = not self.alone and self.env.settings.credit == "team"
            self.networks = ActorCritic(actor, central=central).to(self.env.device)
        self._trained = nn.parallel.DistributedDataParallel(self.networks) if self.env.ranks > 1 else self.networks
        self._optimizer = torch.optim.Adam(self.networks.parameters(), self.settings.learning_rate, fused=True)
        self._generator = torch.Generator(self.env.device)
        self._predicting = torch.Generator(self.env.device).manual_seed(seed)  # so that asking disturbs no training
        self._steps = 0
        self._divergence = torch.zeros(())
        self._episode: list[Experience] = []

    def learn(self, steps: int | None = None) -> Self:
        """Trains the classifier and the policy together, for `steps` steps or until the env is finished."""
        for _ in range(self.env.total_steps if steps is None else steps):
            if self.env.finished:
                break
            if self._act():
                self._learn_from_episode()
        return self

    def predict(self, seen: Observation | None = None, *, deterministic: bool = False) -> Tensor:
        """Actions [B, N] for `env.batched.observe()`, which is also the default."""
        seen = self.env.observe(alone=self.alone) if seen is None else seen
        return self.networks.actor.predict(seen, None if deterministic else self._predicting)

    def metrics(self) -> dict[str, float]:
        """`entropy`: an agent's, in nats, at the last update. Random patches have 2.71, a collapsed policy 0."""
        return {"entropy": math.log(len(self.env.ops)) - self._divergence.item()}

    def transform(self) -> PatchAugment:
        """The policy as it stands, as a batch transform that needs no env."""
        return PatchAugment.from_policy(self.env, self.networks.actor)

    def save(self, path: str | Path) -> None:
        """One safetensors file, for both `load` and `PatchAugment.load`."""
        critic = {f"learner.{name}": tensor for name, tensor in self.networks.state_dict().items()}
        about = {"agent": type(self).__name__, "settings": self.settings, "seed": self.seed, "steps": self._steps}
        transform = self.transform()
        save_policy(path, transform.state_dict() | critic, transform.describe() | {"learner": about})

    @classmethod
    def load(cls, path: str | Path, env: PatchAugEnv) -> Self:
        """The saved actor and critic, acting in `env`. Its classifier is not touched."""
        weights, description = load_policy(path)
        about = description.get("learner", {})
        if about.get("agent") != cls.__name__:
            raise ValueError(f"{path} was saved by {about.get('agent', 'PatchAugment')}, not by {cls.__name__}")
        agent = cls(env, seed=about["seed"], **about["settings"])
        expected = {"ops": list(env.ops), "actor": agent.networks.actor.options}
        for name, value in expected.items():
            if description[name] != value:
                raise ValueError(f"{path} does not fit this env: its {name} is {description[name]}, not {value}")
        own = {name.removeprefix("learner."): tensor for name, tensor in weights.items() if name.startswith("learner.")}
        agent.networks.load_state_dict(own)
        agent._steps = about["steps"]
        return agent

    def state_dict(self) -> dict[str, Any]:
        state = {"networks": self.networks.state_dict(), "optimizer": self._optimizer.state_dict()}
        progress = {"steps": self._steps, "divergence": self._divergence, "episode": list(map(list, self._episode))}
        return copy.deepcopy(state) | progress

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.networks.load_state_dict(state["networks"])
        self._optimizer.load_state_dict(copy.deepcopy(state["optimizer"]))
        self._steps, self._divergence = state["steps"], state["divergence"]
        self._episode = [Experience(*(part.to(self.env.device) for part in step)) for step in state["episode"]]

    @abc.abstractmethod
    def update(self, experience: Experience, advantage: Tensor, returns: Tensor) -> None:
        """Improves the networks from one episode, through `evaluate` and `descend`."""

    def evaluate(self, experience: Experience) -> tuple[Tensor, Tensor, Tensor]:
        """The log-probabilities of the actions taken [B, N], the values [B, 1 or N] and the policy's divergence."""
        log_probabilities, values = self._trained(experience.seen)
        return log_probabilities.gather(2, experience.actions[..., None])[..., 0], values, divergence(log_probabilities)

    def descend(self, actor_loss: Tensor, critic_loss: Tensor, divergence: Tensor) -> None:
        loss = actor_loss + self.settings.value_weight * critic_loss + self.settings.entropy_weight * divergence
        if (bound := divergence_bound(self.settings.max_divergence, self.env.reward)) is not None:
            loss = loss + overshoot_penalty(divergence, bound)
        self._divergence = divergence.detach()
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()

    def _act(self) -> bool:
        """Takes one step. Returns whether it ended the episode."""
        entropy_source = np.random.SeedSequence([self.seed, self._steps, self.env.rank])
        self._generator.manual_seed(int(entropy_source.generate_state(1, np.uint64)[0]))
        with torch.no_grad():
            seen = self.networks.actor.standardise(self.env.observe(alone=self.alone), update=True)
            log_probabilities, values = self.networks(seen)
            actions = sample(log_probabilities, self._generator)
        step = self.env.step(actions, check=False)
        rewards = step.rewards[:, None] if self.networks.central else step.patch_rewards
        taken = log_probabilities.gather(2, actions[..., None])[..., 0]
        self._episode.append(Experience(*seen, actions, taken, values, rewards))
        self._steps += 1
        return step.terminated

    def _learn_from_episode(self) -> None:
        episode = Experience(*map(torch.stack, zip(*self._episode, strict=True)))
        self._episode = []
        # Loss differences change a hundredfold over a training, and the critic should not have to follow that.
        self.networks.reward_scale.update(episode.rewards)
        rewards = self.networks.reward_scale(episode.rewards)
        advantage = advantages(rewards, episode.values, self.settings.gamma, self.settings.gae_lambda).flatten(0, 1)
        experience = Experience(*(part.flatten(0, 1) for part in episode))
        with torch.enable_grad():
            self.update(experience, standardised(advantage), advantage + experience.values)
