"""Patch augmentation for a training loop of your own."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.augment import OPERATIONS, Operation, as_grid, augment_patches
from automl_gym.augment.patches import Magnitude, check_images
from automl_gym.envs.patch_aug import BatchedEnv
from automl_gym.envs.patch_aug.features import Encoder, encoder_from_description
from automl_gym.runs import seeded

from .networks import Actor
from .policy_file import load_policy, save_policy


class PatchAugment(nn.Module):
    """`images, labels = transform(images, labels)`: random patches as built, or a trained policy from `load`.

    Images are uint8 [B, C, H, W]. Labels are integers [B], which need `classes`, or weights [B, classes]; they come
    back as weights, which `torch.nn.functional.cross_entropy` takes as they are. Every call draws anew, also across
    DataLoader workers and epochs. A trained policy runs where the transform is, so move it with `.to(device)`.
    """

    def __init__(
        self,
        *,
        grid: int | tuple[int, int] = 2,
        classes: int | None = None,
        magnitude: Magnitude = None,
        probability: float | None = None,
        operations: Mapping[str, Operation] = OPERATIONS,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.grid, self.classes, self.magnitude, self.probability = grid, classes, magnitude, probability
        self.operations = None if dict(operations) == OPERATIONS else dict(operations)  # None survives pickling
        self.seed, self.calls = seed, 0
        self.encoder: Encoder | None = None
        self.actor: Actor | None = None

    def forward(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        check_images(images)
        operations = self.operations or OPERATIONS
        shape = (len(images), *as_grid(self.grid, *images.shape[2:]))
        draws = self._next_draws()
        if self.actor is None or self.encoder is None:
            ops = torch.from_numpy(draws.integers(len(operations), size=shape))
        else:
            device = self.actor.patch_scale.mean.device
            generator = torch.Generator(device).manual_seed(int(draws.integers(2**62)))
            ops = self.actor.predict(self.encoder(images.to(device)), generator).view(shape)
        weights, seed = self._weights(torch.as_tensor(labels)), int(draws.integers(2**62))
        out = augment_patches(images, ops, weights, self.magnitude, self.probability, seed, operations=operations)
        return out.images, out.labels

    @classmethod
    def from_policy(cls, env: BatchedEnv, actor: Actor) -> Self:
        """Copies the actor and its encoder, so that further training leaves the transform as it is."""
        how = {"magnitude": env.settings.magnitude, "probability": env.settings.probability}
        transform = cls(grid=env.grid, classes=len(env.data.train.classes), operations=env.operations, **how)  # type: ignore[arg-type]
        encoder = env.crop_encoder if actor.options["alone"] else env.encoder
        transform.encoder, transform.actor = copy.deepcopy((encoder, actor))
        return transform

    def describe(self) -> dict[str, Any]:
        description = {name: getattr(self, name) for name in _PLAIN}
        if self.actor is not None and self.encoder is not None:
            description |= {"actor": self.actor.options, "encoder": self.encoder.describe()}
        return description | {"ops": list(self.operations or OPERATIONS), "own_operations": bool(self.operations)}

    def save(self, path: str | Path) -> None:
        save_policy(path, self.state_dict(), self.describe())

    @classmethod
    def load(
        cls,
        path: str | Path,
        *,
        module: nn.Module | None = None,
        operations: Mapping[str, Operation] | None = None,
        seed: int | None = None,
    ) -> Self:
        """Reads a saved transform or agent, onto the CPU.

        Code is never stored. So a policy that observed a module of your own needs one of that class as `module`,
        which is copied and not changed, and one with operations of your own needs those `operations`.
        """
        weights, description = load_policy(path)
        if (description["own_operations"] and operations is None) or list(operations or OPERATIONS) != description[
            "ops"
        ]:
            raise ValueError(f"{path} needs the operations that it was made with: {', '.join(description['ops'])}")
        transform = cls(operations=operations or OPERATIONS)
        for name in _PLAIN:
            setattr(transform, name, description[name])
        if seed is not None:
            transform.seed, transform.calls = seed, 0
        if "actor" in description:
            transform.encoder = encoder_from_description(description["encoder"], copy.deepcopy(module)).cpu()
            with seeded(0):
                transform.actor = Actor(**description["actor"])
        transform.load_state_dict({name: tensor for name, tensor in weights.items() if not name.startswith("learner.")})
        return transform

    def _next_draws(self) -> np.random.Generator:
        self.calls += 1
        if self.seed is None:
            return np.random.default_rng()
        # Each worker has a copy of this counter. Its seed differs by worker and by epoch.
        worker = torch.utils.data.get_worker_info()
        return np.random.default_rng([self.seed, self.calls, 0 if worker is None else worker.seed])

    def _weights(self, labels: Tensor) -> Tensor:
        if labels.ndim != 1:
            return labels
        if self.classes is None or labels.is_floating_point():
            raise ValueError("labels must be weights [B, classes], or integers [B] with PatchAugment(classes=...)")
        if labels.is_cpu and len(labels) and not 0 <= labels.min() <= labels.max() < self.classes:
            raise ValueError(f"labels must be from 0 to {self.classes - 1}, got {labels.min()} to {labels.max()}")
        return torch.zeros(len(labels), self.classes, device=labels.device).scatter_(1, labels[:, None].long(), 1.0)


_PLAIN = ("grid", "classes", "magnitude", "probability", "seed", "calls")
