"""The live env as a TorchRL env."""

from typing import Any, Self

import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Bounded, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from automl_gym.baselines.patch.view import View, view_of
from automl_gym.envs.patch_aug import PatchAugEnv


class PatchTorchEnv(EnvBase):
    """`batch_size=[B]`, with an image's N patches as the group "agents". Tensors stay on the model's device.

    Keys: ("agents", "observation") [B, N, width], ("agents", "action") [B, N], ("agents", "reward") [B, N, 1],
    "state" [B, D] for a central critic, and "done" and "terminated" [B, 1]. The whole-image agent has the same keys in
    a group of its own, "image", or with `one_group` is the last of "agents".

    `alone` shows an agent only its own patch. `normalise` standardises features and rewards by moving averages.
    Neither `set_seed` nor `reset` changes the training, since the library calls them at will.
    """

    def __init__(
        self, env: PatchAugEnv | View, *, alone: bool = False, normalise: bool = False, one_group: bool = False
    ) -> None:
        view = view_of(env, alone, normalise)
        batch, actions = view.core.batch_size, view.core.actions
        super().__init__(device=view.core.device, batch_size=torch.Size([batch]))
        self.view, self.one_group = view, one_group
        everyone = [agent for group in view.groups.values() for agent in group]
        self.group_map = {"agents": everyone} if one_group else view.groups

        def specs(key: str, make: Any, **shared: Any) -> Composite:
            shapes = {group: (batch, len(agents)) for group, agents in self.group_map.items()}
            groups = {group: Composite({key: make(shape)}, shape=shape) for group, shape in shapes.items()}
            return Composite(groups | shared, shape=(batch,))

        def action(shape: tuple[int, int]) -> Any:
            return Categorical(actions.size, shape) if actions.discrete else Bounded(0, 1, (*shape, actions.size))

        state = Unbounded((batch, view.features))
        self.observation_spec = specs("observation", lambda shape: Unbounded((*shape, view.width)), state=state)
        self.action_spec = specs("action", action)
        self.reward_spec = specs("reward", lambda shape: Unbounded((*shape, 1)))
        self.done_spec = Categorical(2, (batch, 1), dtype=torch.bool)

    def frozen_view(self) -> Self:
        """For evaluation: it sees the same classifier and moving averages, and changes neither."""
        return type(self)(self.view.frozen(), one_group=self.one_group)

    def _reset(self, tensordict: TensorDictBase | None = None, **options: Any) -> TensorDict:
        return self._output(False)

    def _step(self, tensordict: TensorDictBase) -> TensorDict:
        if (stepping := tensordict.get("_step", None)) is not None and not stepping.all():
            raise ValueError("all images are one batch and step together, so a partial step is impossible")
        rewards, terminated = self.view.step(torch.cat([tensordict[group, "action"] for group in self.group_map], 1))
        return self._output(terminated, reward=rewards[..., None])

    def _set_seed(self, seed: int | None) -> None:
        pass

    def _output(self, terminated: bool, **own: torch.Tensor) -> TensorDict:
        observation, state = self.view.observe()
        done = torch.full((len(state), 1), terminated, device=self.device)
        team = TensorDict({"observation": observation, **own}, batch_size=observation.shape[:2], device=self.device)
        groups = [team] if len(self.group_map) == 1 else team.split(list(map(len, self.group_map.values())), 1)
        shared = {"state": state, "done": done, "terminated": done.clone()}
        return TensorDict(dict(zip(self.group_map, groups, strict=True)) | shared, self.batch_size, device=self.device)
