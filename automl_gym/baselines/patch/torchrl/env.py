"""The live env as a TorchRL env."""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from automl_gym.baselines.patch.view import View
from automl_gym.envs.patch_aug import PatchAugEnv


class PatchTorchEnv(EnvBase):
    """`batch_size=[B]`, with an image's N patches as the group "agents". Tensors stay on the model's device.

    Keys: ("agents", "observation") [B, N, width], ("agents", "action") [B, N], ("agents", "reward") [B, N, 1],
    "state" [B, D] for a central critic, and "done" and "terminated" [B, 1].

    `alone` shows an agent only its own patch. `normalise` standardises features and rewards by moving averages.
    Neither `set_seed` nor `reset` changes the training, since the library calls them at will.
    """

    def __init__(self, env: PatchAugEnv, *, alone: bool = False, normalise: bool = False) -> None:
        view = View(env, alone=alone, normalise=normalise)
        batch, self._team = view.core.batch_size, (view.core.batch_size, view.core.patches)
        super().__init__(device=view.core.device, batch_size=torch.Size([batch]))
        self.view = view
        self.group_map = {"agents": [f"patch_{index}" for index in range(view.core.patches)]}

        def specs(shared: dict[str, Any], **own: Any) -> Composite:
            return Composite(agents=Composite(shape=self._team, **own), shape=(batch,), **shared)

        state = {"state": Unbounded((batch, view.features))}
        self.observation_spec = specs(state, observation=Unbounded((*self._team, view.width)))
        self.action_spec = specs({}, action=Categorical(len(view.core.ops), self._team))
        self.reward_spec = specs({}, reward=Unbounded((*self._team, 1)))
        self.done_spec = Categorical(2, (batch, 1), dtype=torch.bool)

    def _reset(self, tensordict: TensorDictBase | None = None, **options: Any) -> TensorDict:
        return self._output(False)

    def _step(self, tensordict: TensorDictBase) -> TensorDict:
        if (stepping := tensordict.get("_step", None)) is not None and not stepping.all():
            raise ValueError("all images are one batch and step together, so a partial step is impossible")
        rewards, terminated = self.view.step(tensordict["agents", "action"])
        return self._output(terminated, reward=rewards[..., None])

    def _set_seed(self, seed: int | None) -> None:
        pass

    def _output(self, terminated: bool, **own: torch.Tensor) -> TensorDict:
        observation, state = self.view.observe()
        done = torch.full((len(state), 1), terminated, device=self.device)
        agents = TensorDict({"observation": observation, **own}, batch_size=self._team, device=self.device)
        return TensorDict(
            agents=agents,
            state=state,
            done=done,
            terminated=done.clone(),
            batch_size=self.batch_size,
            device=self.device,
        )
