"""What the learners on TorchRL's losses share."""

from typing import Any

import torch
from tensordict import TensorDictBase
from torchrl.envs import ExplorationType, set_exploration_type

from automl_gym.baselines.patch.preset import Preset
from automl_gym.baselines.patch.view import View

from .env import PatchTorchEnv

OBSERVATION, ACTION, REWARD = (("agents", name) for name in ("observation", "action", "reward"))


class TorchRLPreset(Preset):
    """All of a team's agents share one network, so they are one group. `build` sets `_optimizer`."""

    Adapter = PatchTorchEnv
    keeps_rollout_on_device = True
    _optimizer: torch.optim.Optimizer

    def adapt(self, view: View) -> PatchTorchEnv:
        return PatchTorchEnv(view, one_group=True)

    def optimizer(self) -> torch.optim.Optimizer:
        return self._optimizer

    @torch.no_grad()
    def collect(self, actor: Any) -> TensorDictBase:
        """[B, rollout_steps]."""
        with set_exploration_type(ExplorationType.RANDOM):
            return self.adapter.rollout(self.rollout_steps, actor, break_when_any_done=False)
