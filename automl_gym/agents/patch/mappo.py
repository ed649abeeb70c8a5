"""Multi-agent PPO (Yu et al., 2022): one actor for all agents, and a critic that sees the whole image.

It reads in the order that it runs: act through an episode, estimate the advantages, and update.
"""

import copy
import math
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from automl_gym.envs.patch_aug import Observation, PatchAugEnv
from automl_gym.runs import seeded

from .agent import Learner
from .distributions import divergence_bound, overshoot_penalty
from .networks import CentralCritic, PatchNetwork, RunningScale
from .policy import Policy
from .settings import A2CSettings, MAPPOSettings


class Experience(NamedTuple):
    """One row for each image in each round."""

    patches: Tensor  # [B, agents, D], standardised
    image: Tensor  # [B, D]
    actions: Tensor  # [B, agents], with -1 where the env's coin left a choice unused
    log_probabilities: Tensor  # [B, agents], of those actions when they were taken
    values: Tensor  # [B, 1], or [B, agents] where each has a critic of its own
    rewards: Tensor  # [B, agents]


class ActorCritic(nn.Module):
    def __init__(self, actor: Policy, *, central: bool) -> None:
        super().__init__()
        sizes = actor.features, actor.hidden
        self.actor = actor
        self.critic = CentralCritic(*sizes) if central else PatchNetwork(*sizes, 1, alone=actor.alone)
        self.reward_scale = RunningScale(1)

    def forward(self, standardised: Observation) -> tuple[Tensor, Tensor]:
        """The actor's outputs [B, agents, ...] and the values [B, 1 or agents]."""
        return self.actor.network(standardised), self.critic(standardised)[..., 0]


class MAPPO(Learner):
    """Keywords are the fields of `MAPPOSettings`."""

    Settings: ClassVar[type[MAPPOSettings | A2CSettings]] = MAPPOSettings
    supports_distributed = True

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, **settings: Any) -> None:
        super().__init__(env, seed=seed, **settings)
        with seeded(seed):
            options = {"hidden": self.settings.hidden, "blind": self.settings.blind}
            self.policy = Policy.for_env(self.env, alone=self.alone, **options)
            central = not self.alone and self.env.settings.credit == "team"
            self.networks = ActorCritic(self.policy, central=central).to(self.env.device)
        self._trained = nn.parallel.DistributedDataParallel(self.networks) if self.env.ranks > 1 else self.networks
        weights, rate = self.networks.parameters(), self.settings.learning_rate
        self._optimizer = (
            torch.optim.Adam(weights, rate, fused=True)
            if self.settings.optimizer == "adam"
            else torch.optim.SGD(weights, rate, momentum=0.9, weight_decay=1e-4, nesterov=True)
        )
        self._generator = torch.Generator(self.env.device)
        self._chosen, self._rounds_played = settings, 0
        self._episode: list[Experience] = []
        self._metrics = {"entropy": self.policy.distribution(self.policy.network.last.bias.detach()).entropy()}

    def advance(self) -> None:
        while not (step := self._act()).last_round:
            pass
        if step.terminated:
            self._update(*self._estimate())

    @torch.no_grad()
    def _act(self) -> Any:
        seen = self.policy.standardise(self.env.observe(alone=self.alone), update=True)
        outputs, values = self.networks(seen)
        choice = self.policy.distribution(outputs)
        actions = choice.sample(self.seeded_generator(self._generator, self._rounds_played))
        step = self.env.step(actions, check=False)
        log_probabilities = choice.log_probability(actions)
        if not self.env.actions.always_applied:
            actions = torch.where(step.applied >= 0, actions, -1)
        self._episode.append(Experience(*seen, actions, log_probabilities, values, step.patch_rewards))
        self._rounds_played += 1
        return step

    def _estimate(self) -> tuple[Experience, Tensor]:
        """The episode as flat rows, and their advantages [rows, agents].

        Returns run through one batch's rounds and stop: row i of the next batch is another image.
        """
        episode, self._episode = Experience(*map(torch.stack, zip(*self._episode, strict=True))), []
        episode = Experience(*(part.unflatten(0, (-1, self.env.game.rounds)).transpose(0, 1) for part in episode))
        # Loss differences change a hundredfold over a training, and the critic should not have to follow that.
        self.networks.reward_scale.update(episode.rewards[-1])
        rewards = self.networks.reward_scale(episode.rewards[-1])
        advantage = advantages(rewards, episode.values, self.settings.gamma, self.settings.gae_lambda)
        return Experience(*(part.flatten(0, 2) for part in episode)), advantage.flatten(0, 2)

    @torch.enable_grad()
    def _update(self, experience: Experience, advantage: Tensor) -> None:
        settings, returns, weights = self.settings, advantage + experience.values, normalised(advantage)
        if settings.optimizer == "sgd":
            decay = (1 + math.cos(math.pi * self.env.progress)) / 2
            self._optimizer.param_groups[0]["lr"] = settings.learning_rate * decay
        for rows in self.minibatches(len(advantage)):
            patches, image, actions, old_log_probabilities, _, _ = (column[rows] for column in experience)
            outputs, values = self._trained(Observation(patches, image))
            choice = self.policy.distribution(outputs)
            # A choice that was never applied had no part in the reward, and would add only noise.
            used = actions >= 0 if self.env.actions.discrete else torch.ones_like(old_log_probabilities)
            log_ratio = (choice.log_probability(actions.clamp(min=0)) - old_log_probabilities) * used
            actor_loss = (self.actor_loss(log_ratio, weights[rows]) * used).sum() / used.sum().clamp(min=1)
            critic_loss = (returns[rows] - values).square().mean()  # Eq. 4
            divergence = choice.divergence()
            loss = actor_loss + settings.value_weight * critic_loss + settings.entropy_weight * divergence
            if settings.barrier_weight:
                loss = loss - settings.barrier_weight * choice.log_probabilities.mean()
            if (bound := divergence_bound(settings.max_divergence, self.env.reward)) is not None:
                loss = loss + overshoot_penalty(divergence, bound)
            self._optimizer.zero_grad()
            loss.backward()
            self._optimizer.step()
        self._last_update = choice, actor_loss, critic_loss, log_ratio, used, advantage, returns
        self._metrics = {}

    def minibatches(self, count: int) -> list[Tensor | slice]:
        """The rows of each update."""
        epochs, parts = self.settings.epochs, self.settings.minibatches
        if parts == 1:
            return [slice(None)] * epochs
        orders = (torch.randperm(count, generator=self._generator, device=self.env.device) for _ in range(epochs))
        return [rows for order in orders for rows in order.chunk(parts)]

    def actor_loss(self, log_ratio: Tensor, advantage: Tensor) -> Tensor:
        """PPO's clipped surrogate, on each agent's own probability ratio."""
        ratio, clip = log_ratio.exp(), self.settings.clip
        return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)

    @torch.no_grad()
    def metrics(self) -> dict[str, float]:
        """Of the last update, and worked out only when asked for."""
        if not self._metrics:
            choice, actor_loss, critic_loss, log_ratio, used, advantage, returns = self._last_update
            ratio, count = log_ratio.exp(), used.sum().clamp(min=1)
            self._metrics = {
                "entropy": choice.entropy(),  # an agent's, in nats: 2.71 for the paper's 15 at random, 0 if collapsed
                "actor_loss": actor_loss,
                "critic_loss": critic_loss,
                "approx_kl": (ratio - 1 - log_ratio).sum() / count,  # from the policy that acted
                "clip_fraction": ((ratio - 1).abs() > self.settings.clip).sum() / count,
                "explained_variance": 1 - advantage.var() / returns.var().clamp(min=1e-12),  # 1 is a perfect critic
            }
        return {name: value.item() for name, value in self._metrics.items()}

    def saved_networks(self) -> nn.Module:
        return self.networks

    def state_dict(self) -> dict[str, Any]:
        state = {"networks": self.networks.state_dict(), "optimizer": self._optimizer.state_dict()}
        progress = {"steps": self._rounds_played, "metrics": self.metrics(), "episode": list(map(list, self._episode))}
        return copy.deepcopy(state) | progress | {"settings": dict(vars(self.settings))}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.networks.load_state_dict(state["networks"])
        self._optimizer.load_state_dict(copy.deepcopy(state["optimizer"]))
        self._rounds_played = state["steps"]
        self._episode = [Experience(*(part.to(self.env.device) for part in step)) for step in state["episode"]]
        if "metrics" in state:
            self._metrics = {name: torch.tensor(value) for name, value in state["metrics"].items()}
        # A run keeps the defaults that it began with. Format version 1 did not store them.
        self.settings = self.Settings(**state.get("settings", self.Settings.version_1) | self._chosen)


def normalised(advantage: Tensor) -> Tensor:
    """Of unit size, and mostly centred. The mean is mostly drift, but it is all there is of a reward that a whole
    batch shares, so a tenth of it is kept."""
    advantage = advantage - 0.9 * advantage.mean()
    return advantage / (advantage.square().mean().sqrt() + 1e-8)


def advantages(reward: Tensor, values: Tensor, gamma: float, gae_lambda: float) -> Tensor:
    """Generalised advantages [rounds, ...] for a reward that follows the last round. At λ = 1, Eq. 3's Q − V."""
    result = [reward - values[-1]]
    for value, next_value in zip(values.unbind()[-2::-1], values.unbind()[:0:-1], strict=True):
        result.append(gamma * next_value - value + gamma * gae_lambda * result[-1])
    return torch.stack(result[::-1])
