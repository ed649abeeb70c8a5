"""An algorithm of your own: value decomposition (VDN), in which a team's Q is the sum of its agents'.

Run this file for the toy task, or from its folder:  automl-gym bench --tasks tag-v0 --methods vdn:VDN
"""

import torch

from automl_gym.agents.patch import Learner, Policy
from automl_gym.envs.patch_aug import one_right_operation, right_share
from automl_gym.runs import seeded


class VDN(Learner):
    """`Learner` adds `learn`, `predict`, `transform`, `save` and `load`."""

    def __init__(self, env, *, seed=0, **settings):
        super().__init__(env, seed=seed, **settings)
        with seeded(seed):  # all agents share one network
            self.policy = Policy.for_env(
                self.env, output="values", hidden=self.settings.hidden, blind=self.settings.blind
            )
        self.optimizer = torch.optim.Adam(self.policy.parameters(), 3e-3)

    def advance(self):
        """Plays one batch, and moves the team's Q in each round towards the reward that followed."""
        team_values = []
        for _ in range(self.env.game.rounds):
            seen = self.policy.standardise(self.env.observe(), update=True)
            values = self.policy.network(seen)  # [B, agents, actions]
            actions = self.explore(values.argmax(2))
            step = self.env.step(actions)
            team_values.append(values.gather(2, actions[..., None]).sum((1, 2)))
        target = (step.rewards - step.rewards.mean()) / (step.rewards.std() + 1e-8)  # rewards are small, and drift
        self.optimizer.zero_grad()
        (torch.stack(team_values) - target).square().mean().backward()
        self.optimizer.step()

    def explore(self, best):
        """Epsilon falls from 1 over the first third. The draws follow from the step, so a resumed run repeats them."""
        epsilon = max(0.2, 1 - 3 * self.env.progress)
        with seeded((self.env.batch.augment_seed ^ self.seed) + self.env.round, best.device):
            explores = torch.rand(best.shape, device=best.device) < epsilon
            return torch.where(explores, torch.randint_like(best, self.env.actions.size), best)

    def saved_networks(self):
        return self.policy

    def state_dict(self):
        """With `load_state_dict`, this lets a run be resumed."""
        return {"policy": self.policy.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state):
        self.policy.load_state_dict(state["policy"])
        self.optimizer.load_state_dict(state["optimizer"])


if __name__ == "__main__":
    env = one_right_operation(steps=200)
    share = right_share(env, VDN(env).learn().predict)
    print(f"{share:.0%} of the patches get their right operation; by chance it would be 7%")
