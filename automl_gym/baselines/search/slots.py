"""What both libraries need of the env: the mask inside the observation, and rewards that tell models apart."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from torch import Tensor

from automl_gym.envs.sr_search import SRSearchEnv

EPOCHS, RATE, ENTROPY_WEIGHT, HIDDEN = 4, 3e-3, 0.05, 64
FORBIDDEN = -1e9


class Slot(gymnasium.Wrapper):
    """One of a vector env's siblings. Its observation ends with the action mask, and its info is only `evaluated`."""

    def __init__(self, env: SRSearchEnv) -> None:
        self.sibling = env.sibling()
        super().__init__(self.sibling)
        self.size = spaces.flatdim(env.observation_space)
        self.observation_space = spaces.Box(0.0, 1.0, (self.size + len(env.space.choices),), np.float32)

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.sibling.reset(**options)
        return self._with_mask(observation, info), {"evaluated": False}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.sibling.step(action)
        return self._with_mask(observation, info), reward, terminated, truncated, {"evaluated": info["evaluated"]}

    def _with_mask(self, observation: np.ndarray, info: dict[str, Any]) -> np.ndarray:
        return np.concatenate([observation, info["action_mask"] & self.sibling.space.distinct], dtype=np.float32)


def masked(logits: Tensor, observations: Tensor) -> Tensor:
    return logits.masked_fill(observations[..., -logits.shape[-1] :] == 0, FORBIDDEN)


def relative(rewards: np.ndarray, infos: Sequence[dict[str, Any]] | np.ndarray) -> np.ndarray:
    """Standardises the scored episodes' rewards, as the LSTM controller does. A failure gets 0, and so no say."""
    scored = np.array([info["evaluated"] for info in infos])
    if not scored.any():
        return np.zeros_like(rewards)
    return np.where(scored, (rewards - rewards[scored].mean()) / (rewards[scored].std() + 1e-6), 0)
