"""An agent of your own that chooses magnitudes: REINFORCE, with a Beta distribution over how far each patch turns."""

import torch
from torch import nn

from automl_gym import PatchAugEnv


class Turner:
    def __init__(self, env, *, seed=0):
        self.env = env.batched
        inputs = 2 * self.env.feature_size
        self.network = nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, 2), nn.Softplus()).to(self.env.device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), 0.01)

    def learn(self, steps):
        for _ in range(steps):
            shapes = 1 + self.network(self.env.observe().flat()).unflatten(0, (-1, self.env.team_size))
            policy = torch.distributions.Beta(*shapes.unbind(2))
            self.magnitudes = policy.sample()  # [B, agents]
            rotate = torch.full_like(self.magnitudes, self.env.ops.index("rotate"), dtype=torch.int64)
            rewards = self.env.step(self.env.actions.encode(rotate, self.magnitudes)).patch_rewards
            self.optimizer.zero_grad()
            (-policy.log_prob(self.magnitudes) * (rewards - rewards.mean())).mean().backward()
            self.optimizer.step()


if __name__ == "__main__":
    env = PatchAugEnv(actions="continuous", per_class=10, batch_size=25, epochs=2)
    agent = Turner(env)
    agent.learn(env.batched.total_steps)
    print(f"mean magnitude {agent.magnitudes.mean():.2f}")
