"""An algorithm of your own: value decomposition (VDN), in which a team's Q is the sum of its agents'.

Run this file for the toy task, or from its folder:  automl-gym augment --agent vdn:VDN
"""

import torch
from torch import nn

from automl_gym.envs.patch_aug import one_right_operation, right_share
from automl_gym.runs import seeded


class VDN:
    """For episodes of one batch, the default: Q's target is then the reward, and needs no second network."""

    def __init__(self, env, *, seed=0, epsilon=0.2, learning_rate=3e-3):
        self.env, self.seed, self.epsilon = env.batched, seed, epsilon
        inputs = 2 * self.env.feature_size
        with seeded(seed):
            layers = nn.LayerNorm(inputs), nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, len(env.ops))
        self.q = nn.Sequential(*layers).to(self.env.device)
        self.optimizer = torch.optim.Adam(self.q.parameters(), learning_rate)

    def values(self, seen):
        """[B, N, operations]: all agents share one network."""
        return self.q(seen.flat()).unflatten(0, seen.patches.shape[:2])

    def predict(self, seen):
        return self.values(seen).argmax(2)

    def learn(self, steps):
        """All that the commands require."""
        for _ in range(min(steps, self.env.total_steps - self.env.steps)):
            values = self.values(self.env.observe())
            actions = self.explore(values.argmax(2))
            rewards = self.env.step(actions).rewards  # [B]: one for each team
            target = (rewards - rewards.mean()) / (rewards.std() + 1e-8)  # loss differences are small, and drift
            team_value = values.gather(2, actions[..., None]).sum((1, 2))
            self.optimizer.zero_grad()
            nn.functional.mse_loss(team_value, target).backward()
            self.optimizer.step()
        return self

    def explore(self, best):
        """Epsilon falls from 1 over the first third. The draws follow from the step, so a resumed run repeats them."""
        epsilon = max(self.epsilon, 1 - 3 * self.env.steps / self.env.total_steps)
        with seeded(self.env.batch.augment_seed ^ self.seed, best.device):
            explores = torch.rand(best.shape, device=best.device) < epsilon
            return torch.where(explores, torch.randint_like(best, len(self.env.ops)), best)

    def state_dict(self):
        """With `load_state_dict`, this lets a run be resumed."""
        return {"q": self.q.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state):
        self.q.load_state_dict(state["q"])
        self.optimizer.load_state_dict(state["optimizer"])


if __name__ == "__main__":
    env = one_right_operation(steps=200)
    share = right_share(env, VDN(env).learn(200).predict)
    print(f"{share:.0%} of the patches get their right operation; by chance it would be 7%")
