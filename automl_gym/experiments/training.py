"""One classifier's training under one agent."""

import functools
import math
import time
from typing import Any

import numpy as np
import torch
import xxhash

from automl_gym.agents.patch import MAPPO
from automl_gym.envs.patch_aug import PatchAugEnv
from automl_gym.experiments.jobs import Job
from automl_gym.experiments.plugins import unwrapped
from automl_gym.runs import seeded
from automl_gym.runs.ranks import Ranks
from automl_gym.runs.settings import name_of


class Training:
    """An env and its agent. `seconds` counts the agent's `learn` alone."""

    def __init__(self, job: Job, data: Any, ranks: Ranks) -> None:
        self.job, self.settings, self.ranks = job, job.settings, ranks
        if ranks.count > 1 and not getattr(unwrapped(job.parts["agent"]), "supports_distributed", False):
            raise ValueError(
                f"agent {name_of(job.settings.agent)} cannot run under torchrun: each process would learn a policy of "
                "its own. Use auto, mappo, a2c, independent or a fixed policy, or run it in one process"
            )
        self._view = job.make_env(data, ranks)
        self.env, self.seconds = self._view.batched, 0.0
        self.fingerprint = {**self.env.data.fingerprint, **policy_list(job), "processes that share it": ranks.count}
        with seeded(job.settings.seed, ranks.device):
            self.agent = build_agent(job, self._view)
        self.resumable = hasattr(self.agent, "state_dict") and hasattr(self.agent, "load_state_dict")

    def warm_up(self) -> None:
        """Compiles the kernel, or loads it, which is not training."""
        if self.settings.agent != "none":
            self.env.augment(
                self.env.actions.sample((self.env.batch_size, self.env.team_size), np.random.default_rng(0))
            )

    def advance(self) -> None:
        """To the end of the episode or, for an agent with longer rollouts, of its rollout."""
        env, started, before = self.env, time.perf_counter(), self.env.steps
        # An agent of the user's own may well draw from torch's global generator, and should still repeat and resume.
        seed = np.random.SeedSequence([self.settings.seed, env.rank, before]).generate_state(1, np.uint64)[0]
        with seeded(int(seed), env.device):
            self.agent.learn(env.settings.episode_length - before % env.settings.episode_length)
        self.seconds += time.perf_counter() - started
        if env.steps == before:
            raise ValueError(f"{name_of(self.settings.agent)}'s learn(steps) returned without taking a step of the env")

    def wait_for_device(self) -> None:
        """Before anything else uses a GPU, so that the work still queued there counts as training."""
        if self.env.device.type != "cpu":
            started = time.perf_counter()
            torch.accelerator.synchronize(self.env.device)
            self.seconds += time.perf_counter() - started

    @property
    def between_episodes(self) -> bool:
        return self.env.steps % self.env.settings.episode_length == 0

    def metrics(self) -> dict[str, float]:
        metrics = {name: float(value) for name, value in getattr(self.agent, "metrics", dict)().items()}
        if not math.isfinite(metrics.get("entropy", 0)):
            raise FloatingPointError("the policy has diverged. Look for NaN in the reward, or lower its learning rate")
        return metrics

    def refuse_divergence(self) -> None:
        """A step whose own loss was finite may still have ruined the weights."""
        self.metrics()
        if not torch.stack([tensor.isfinite().all() for tensor in self.env.model.state_dict().values()]).all():
            raise FloatingPointError("the classifier's weights have diverged. Try a lower --learning-rate")

    def state_dict(self) -> dict[str, Any]:
        self.refuse_divergence()
        return {"env": self._view.state_dict(), "agent": self.agent.state_dict(), "seconds": self.seconds}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._view.load_state_dict(state["env"])
        self.agent.load_state_dict(state["agent"])
        self.seconds = state["seconds"]


def policy_list(job: Job) -> dict[str, str]:
    """A fingerprint of the sub-policies that the agent has read from a file, if it has."""
    agent, name = job.parts["agent"], job.settings.agent
    if not (isinstance(agent, functools.partial) and str(name).startswith("policy:")):
        return {}
    return {name: xxhash.xxh3_64_hexdigest(repr(agent.keywords).encode())}


def build_agent(job: Job, env: PatchAugEnv) -> Any:
    settings, kind, keywords = job.settings, job.parts["agent"], job.settings.agent_keywords()
    learns = isinstance(kind, type) and issubclass(kind, MAPPO)
    options = {"learning_rate": "policy_rate", "optimizer": "policy_optimizer"} if learns else {}
    options |= {"cutout": "autoaugment_cutout"} if settings.agent == "autoaugment" else {}
    for keyword, option in options.items():  # a preset sets these for whichever agent takes them
        if (value := getattr(settings, option, None)) is not None:
            keywords.setdefault(keyword, value)
    try:
        agent = kind(env, seed=settings.seed, **keywords)
    except TypeError as error:
        if not keywords:
            raise
        raise ValueError(f"{name_of(settings.agent)} refuses its --agent-options: {error}") from error
    if not hasattr(agent, "learn"):
        raise ValueError(f"{name_of(settings.agent)} is not an agent: it has no method learn(steps)")
    return agent
