"""The paper's LSTM controller (Figure 4), trained by mini-batch REINFORCE (Eq. 4)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.envs.sr_search import SRSearchEnv
from automl_gym.runs import seeded
from automl_gym.sr.space import Genome, Space

NULL = 0  # the first input, which stands for no cell; choice i is token i + 1
EMBEDDING, HIDDEN = 32, 64
ENTROPY_WEIGHT = 0.05


class Episodes(NamedTuple):
    """`actions [B, cells]`, `masks [B, cells, choices]`, and the final `rewards [B]`."""

    actions: Tensor
    masks: Tensor
    rewards: Tensor


def play(env: SRSearchEnv, genomes: Sequence[Genome]) -> Episodes:
    """Plays each genome as an episode. Those that end with no score are left out, so nothing is learnt from them."""
    env = env.sibling()
    env.scoreboard.score(genomes)  # all at once, for the workers' sake
    actions, masks, rewards = [], [], []
    for genome in genomes:
        infos = [env.reset()[1]]
        for action in genome:
            _, reward, _, _, info = env.step(action)
            infos.append(info)
        if info["evaluated"]:
            actions.append(genome)
            masks.append([info["action_mask"].astype(bool) & env.space.distinct for info in infos[:-1]])
            rewards.append(reward)
    return Episodes(torch.tensor(actions), torch.from_numpy(np.array(masks)), torch.tensor(rewards))


def reinforce_loss(log_probabilities: Tensor, rewards: Tensor) -> Tensor:
    """Eq. 4 with γ = 1, for `[B, cells]` and `[B]`. Rewards differ by only a few percent, so are standardised."""
    advantages = (rewards - rewards.mean()) / (rewards.std() + 1e-8)
    return -(log_probabilities.sum(dim=1) * advantages).mean()


class Controller(nn.Module):
    """Draws a cell, is told what it drew, and draws the next. It starts out uniform over what the masks allow."""

    def __init__(self, space: Space, *, rate: float, seed: int = 0) -> None:
        super().__init__()
        self.space = space
        with seeded(seed):
            self.embedding = nn.Embedding(len(space.choices) + 1, EMBEDDING)
            self.lstm = nn.LSTM(EMBEDDING, HIDDEN, batch_first=True)
            self.head = nn.Linear(HIDDEN, len(space.choices))
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.optimiser = torch.optim.Adam(self.parameters(), lr=rate)

    @torch.no_grad()
    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        """`[count, cells]` genomes within the cost limits."""
        genomes = np.zeros((count, self.space.cells), np.int64)
        tokens, state = torch.full((count, 1), NULL), None
        for position in range(self.space.cells if count else 0):
            hidden, state = self.lstm(self.embedding(tokens), state)
            logits = self.head(hidden[:, 0]).numpy()
            genomes[:, position] = draw_masked(self.space, genomes[:, :position], logits, random)
            tokens = torch.from_numpy(genomes[:, position, None] + 1)
        return genomes

    def learn(self, episodes: Episodes) -> None:
        if len(episodes.rewards) < 2:
            return
        tokens = nn.functional.pad(episodes.actions[:, :-1] + 1, (1, 0), value=NULL)
        logits = self.head(self.lstm(self.embedding(tokens))[0])
        policy = torch.distributions.Categorical(logits=logits.masked_fill(~episodes.masks, -torch.inf))
        loss = reinforce_loss(policy.log_prob(episodes.actions), episodes.rewards)
        self.optimiser.zero_grad()
        (loss - ENTROPY_WEIGHT * policy.entropy().sum(dim=1).mean()).backward()
        self.optimiser.step()


def draw_masked(space: Space, prefixes: np.ndarray, logits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each of `[n, position]`, a next choice that the masks allow, by the softmax of `logits [n, choices]`."""
    allowed = np.array([space.mask(prefix) for prefix in prefixes], bool).reshape(logits.shape) & space.distinct
    return np.where(allowed, logits + random.gumbel(size=logits.shape), -np.inf).argmax(axis=1)
