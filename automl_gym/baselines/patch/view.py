"""What the adapters share: the live core seen agent by agent, raw or standardised."""

import copy
from typing import Any, Self

import numpy as np
import psutil
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from automl_gym.agents.patch import Policy
from automl_gym.agents.patch.networks import RunningScale
from automl_gym.envs.patch_aug import Observation, PatchAugEnv
from automl_gym.envs.patch_aug.frozen import FrozenEnv

COPIES = 4  # of a rollout's observations: libraries keep the next ones too, and copy both to shuffle them
WHOLE_IMAGE = "image"


class View:
    """With `alone`, an agent sees only its own patch, cropped. With `normalise`, features and rewards are
    standardised by moving averages, which stand still while the env does not train."""

    def __init__(self, env: PatchAugEnv, *, alone: bool = False, normalise: bool = False) -> None:
        if not isinstance(env, PatchAugEnv):
            raise TypeError(f"an adapter takes a PatchAugEnv, got {type(env).__name__}")
        if normalise and isinstance(env.batched, FrozenEnv):
            raise ValueError("a frozen env has no averages to normalise by: call frozen_view() on the training adapter")
        self.env, self.core, self.alone, self.normalise = env, env.batched, alone, normalise
        self.features = self.core.crop_feature_size if alone else self.core.feature_size
        self.width = self.features if alone else 2 * self.features
        self.slots = self.core.batch_size * self.core.team_size
        self.groups = {"agents": [f"patch_{index}" for index in range(self.core.patches)]}
        if self.core.game.whole_image:
            self.groups[WHOLE_IMAGE] = [WHOLE_IMAGE]
        self.observation_space = Box(-np.inf, np.inf, (self.width,), np.float32)
        self.action_space = self.core.actions.space(self.core.seed)
        sizes = {"patch_scale": self.features, "image_scale": self.features, "reward_scale": 1}
        self.scales: Any = nn.ModuleDict({name: RunningScale(size) for name, size in sizes.items()})
        self.scales.to(self.core.device)
        self._counted = -1  # the last round that the scales took in

    def frozen(self) -> Self:
        """A view for evaluation, which shares this one's classifier and moving averages, and changes neither."""
        twin = copy.copy(self)
        twin.env = self.env.frozen_view()
        twin.core, twin.action_space = twin.env.batched, copy.deepcopy(self.action_space)
        return twin

    def observe(self) -> tuple[Tensor, Tensor]:
        """Fresh tensors: each agent's observation [B, agents, width], and each image's features [B, D]."""
        seen = self.core.observe(alone=self.alone)
        if self.normalise:
            now = self.core.position * self.core.game.rounds + self.core.round
            unseen = self.core.training and self._counted != now  # libraries look at one batch many times
            seen, self._counted = self._standardised(seen, unseen), now if unseen else self._counted
        agents = seen.patches.clone() if self.alone else seen.flat().unflatten(0, seen.patches.shape[:2])
        return agents, seen.image.clone()

    def step(self, actions: Tensor) -> tuple[Tensor, bool]:
        """The rewards [B, agents] for actions [B, agents], and whether the episode ended."""
        trains, self.last_step = self.core.training, self.core.step(actions)
        rewards = self.last_step.patch_rewards
        if not (self.normalise and self.last_step.last_round):
            return rewards.contiguous(), self._ended()
        if trains:
            self.scales.reward_scale.update(rewards)
        return self.scales.reward_scale(rewards), self._ended()

    def observe_slots(self) -> np.ndarray:
        """[B * agents, width], for a library that takes each agent for an env of its own."""
        return self.observe()[0].flatten(0, 1).numpy(force=True)

    def step_slots(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The next observations, the rewards [B * agents] and the terminations [B * agents]."""
        actions, own = torch.as_tensor(actions), self.core.actions.shape
        if (count := actions.numel() / np.prod(own)) != self.slots:
            raise ValueError(f"a step needs an action for each of the {self.slots} agents, got {count:g}")
        rewards, terminated = self.step(actions.reshape(self.core.batch_size, -1, *own))
        return self.observe_slots(), rewards.flatten().numpy(force=True), np.full(self.slots, terminated)

    def check_rollout(self, steps: int, *, on_device: bool = False) -> None:
        """Refuses to keep `steps` steps of every agent if they would not fit in the free memory."""
        on_gpu = on_device and self.core.device.type == "cuda"
        free = torch.cuda.mem_get_info(self.core.device)[0] if on_gpu else psutil.virtual_memory().available
        needed = COPIES * 4 * steps * self.slots * self.width
        if needed > free:
            raise MemoryError(
                f"keeping {steps:,} steps of {self.slots:,} agents takes about {needed / 2**30:,.1f} GiB, and "
                f"{free / 2**30:,.1f} GiB is free. Keep fewer steps, or lower batch_size or grid"
            )

    def state_dict(self) -> dict[str, Any]:
        return {"scales": copy.deepcopy(self.scales.state_dict()), "counted": self._counted}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.scales.load_state_dict(state["scales"])
        self._counted = state["counted"]

    def _standardised(self, seen: Observation, update: bool) -> Observation:
        if update:
            self.scales.patch_scale.update(seen.patches)
            self.scales.image_scale.update(seen.image)
        return Observation(self.scales.patch_scale(seen.patches), self.scales.image_scale(seen.image))

    def _ended(self) -> bool:
        return self.last_step.terminated


class PolicyView(View):
    """What a library sees while it trains the network of `policy`: observations as that policy standardises them.

    An episode ends with its image, whatever `episode_length` is. The next in a slot has nothing to do with it.
    """

    def __init__(self, env: PatchAugEnv, policy: Policy) -> None:
        super().__init__(env, alone=policy.alone, normalise=True)
        self.policy = policy
        self.scales.patch_scale, self.scales.image_scale = policy.patch_scale, policy.image_scale

    def _standardised(self, seen: Observation, update: bool) -> Observation:
        return self.policy.standardise(seen, update=update)

    def _ended(self) -> bool:
        return self.last_step.last_round


def view_of(env: PatchAugEnv | View, alone: bool, normalise: bool) -> View:
    if not isinstance(env, View):
        return View(env, alone=alone, normalise=normalise)
    if alone or normalise:
        raise ValueError("alone and normalise are for a PatchAugEnv: a View has its own")
    return env
