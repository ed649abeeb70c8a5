"""A task with a known answer, for checking that an algorithm learns at all before hours are spent on it.

Each patch is flat, in one of fifteen greys. Operation k brightens grey k and leaves the others alone, and the
"classifier" has a loss that falls as the image brightens. So under Eq. 1 each patch has one right operation, and
everything else, from the kernel to the input gradient, is the real env.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.augment import OPS, Curve, Draws

from .core import BatchedEnv
from .env import PatchAugEnv
from .scene import Observation

GREYS = 8 * np.arange(len(OPS))
GAIN = 128


def one_right_operation(grid: int = 2, *, batch_size: int = 64, steps: int = 1000, **options: Any) -> PatchAugEnv:
    """Chance is 1 in 15. `options` go to PatchAugEnv."""
    kinds = np.random.default_rng(0).integers(len(OPS), size=(8 * batch_size, grid, grid, 1))
    images = GREYS[kinds].astype(np.uint8)
    toy: dict[str, Any] = {
        "model": _Brightness(),
        "loss": lambda logits, labels: -logits[:, 0],
        "features": _WhichGrey(images.mean(), images.std()),
        "operations": _OPERATIONS,
        "reward": "paper",
        "optimizer": lambda parameters: torch.optim.SGD(parameters, lr=1e-3),
        "epochs": -(-steps // 8),
    }
    data = (images, np.arange(len(images)) % 2)
    fixed: dict[str, Any] = {"grid": grid, "batch_size": batch_size, "probability": 1, "pad": 0, "flip": False}
    fixed |= {"allow_overlap": True, "balance": False}
    return PatchAugEnv(data, data, **toy | fixed | options)


def right_share(env: PatchAugEnv | BatchedEnv, predict: Callable[[Observation], Tensor]) -> float:
    """The share of the current batch's patches for which `predict` gives the right operation."""
    core = env.batched if isinstance(env, PatchAugEnv) else env
    actions = torch.as_tensor(predict(core.observe()), device=core.device)
    return (actions.flatten() == core.batch.images.flatten() // 8).float().mean().item()


def _brighten(grey: int) -> Callable[[Draws], Curve]:
    return lambda draws: Curve(np.arange(256) + GAIN * (np.arange(256) == grey))


_OPERATIONS = {f"brighten_{grey}": _brighten(grey) for grey in GREYS.tolist()}


class _Brightness(nn.Module):
    """Its one weight takes real steps, but cancels out of a loss difference."""

    def __init__(self) -> None:
        super().__init__()
        self.offset = nn.Parameter(torch.zeros(2))

    def forward(self, images: Tensor) -> Tensor:
        return images.mean((1, 2, 3))[:, None] + self.offset


class _WhichGrey(nn.Module):
    greys: Tensor

    def __init__(self, mean: float, std: float) -> None:
        super().__init__()
        self.register_buffer("greys", torch.from_numpy((GREYS - mean) / std).float())

    def forward(self, crops: Tensor) -> Tensor:
        nearest = (crops.flatten(1)[..., None] - self.greys).abs().argmin(2)
        return nn.functional.one_hot(nearest, len(GREYS)).float().mean(1)
