"""What the adapters share: the live core seen as one agent for each patch, raw or standardised."""

import copy
from typing import Any

import numpy as np
import psutil
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor, nn

from automl_gym.agents.patch.networks import RunningScale
from automl_gym.envs.patch_aug import Observation, PatchAugEnv

COPIES = 4  # of a rollout's observations: libraries keep the next ones too, and copy both to shuffle them


class View:
    """With `alone`, an agent sees only its own patch, cropped. With `normalise`, features and rewards are
    standardised by moving averages, which stand still while the env does not train."""

    def __init__(self, env: PatchAugEnv, *, alone: bool = False, normalise: bool = False) -> None:
        if not isinstance(env, PatchAugEnv):
            raise TypeError(f"an adapter takes a PatchAugEnv, got {type(env).__name__}")
        self.core, self.alone, self.normalise = env.batched, alone, normalise
        self.features = self.core.crop_feature_size if alone else self.core.feature_size
        self.width = self.features if alone else 2 * self.features
        self.slots = self.core.batch_size * self.core.patches
        self.observation_space = Box(-np.inf, np.inf, (self.width,), np.float32)
        self.action_space = Discrete(len(self.core.ops), seed=self.core.seed)
        sizes = {"patch_scale": self.features, "image_scale": self.features, "reward_scale": 1}
        self.scales: Any = nn.ModuleDict({name: RunningScale(size) for name, size in sizes.items()})
        self.scales.to(self.core.device)
        self._counted = -1  # the position of the last batch that the scales took in

    def observe(self) -> tuple[Tensor, Tensor]:
        """Fresh tensors: each agent's observation [B, N, width], and each image's features [B, D]."""
        seen = self.core.observe(alone=self.alone)
        if self.normalise:
            seen = self._standardised(seen)
        agents = seen.patches.clone() if self.alone else seen.flat().unflatten(0, seen.patches.shape[:2])
        return agents, seen.image.clone()

    def step(self, actions: Tensor) -> tuple[Tensor, bool]:
        """The rewards [B, N] for actions [B, N], and whether the episode ended."""
        trains, step = self.core.training, self.core.step(actions)
        if not self.normalise:
            return step.patch_rewards.contiguous(), step.terminated
        if trains:
            self.scales.reward_scale.update(step.patch_rewards)
        return self.scales.reward_scale(step.patch_rewards), step.terminated

    def observe_slots(self) -> np.ndarray:
        """[B * N, width], for a library that takes each agent for an env of its own."""
        return self.observe()[0].flatten(0, 1).numpy(force=True)

    def step_slots(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The next observations, the rewards [B * N] and the terminations [B * N]."""
        actions = torch.as_tensor(actions)
        if actions.numel() != self.slots:
            raise ValueError(f"a step needs an action for each of the {self.slots} patches, got {actions.numel()}")
        rewards, terminated = self.step(actions.reshape(self.core.batch_size, -1))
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

    def _standardised(self, seen: Observation) -> Observation:
        if self.core.training and self._counted != self.core.position:  # libraries look at one batch many times
            self.scales.patch_scale.update(seen.patches)
            self.scales.image_scale.update(seen.image)
            self._counted = self.core.position
        return Observation(self.scales.patch_scale(seen.patches), self.scales.image_scale(seen.image))
