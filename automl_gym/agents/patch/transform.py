"""Patch augmentation for a training loop of your own."""

import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.augment import (
    MAX_GRID,
    OPERATIONS,
    Augmented,
    Magnitude,
    Operations,
    as_grid,
    check_images,
    find_operations,
)
from automl_gym.envs.patch_aug import BatchedEnv
from automl_gym.envs.patch_aug.game import Game
from automl_gym.envs.patch_aug.observer import Observer
from automl_gym.runs import seeded, to_device

from .policy import Policy
from .policy_file import LEARNER, load_policy, save_policy
from .safe_policy import SAFE_OPERATIONS, SAFE_SHARE

MAX_WORKERS = 1024


class PatchAugment(nn.Module):
    """`images, labels = transform(images, labels)`: a fixed policy as built, or a trained one from `load`.

    By default it is the safe policy that `auto` starts from. Given a `grid` or `operations`, it is random patches:
    each patch of that grid, by default 2×2, draws from those operations, by default the paper's fifteen.

    Images are uint8 [B, C, H, W]. Labels are integers [B], which need `classes`, or weights [B, classes]; they come
    back as weights, which `torch.nn.functional.cross_entropy` takes as they are. Given no labels, it returns only the
    images. A trained policy runs where the transform is, so move it with `.to(device)`.

    Every call draws anew, also across DataLoader workers and epochs. The draws follow from `seed` or, as with
    torchvision's transforms, from `torch.manual_seed`.
    """

    def __init__(
        self,
        *,
        grid: int | tuple[int, int] | None = None,
        classes: int | None = None,
        magnitude: Magnitude = None,
        probability: float | None = None,
        operations: Operations | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if grid is None and operations is None:
            grid, operations, probability = 1, SAFE_OPERATIONS, SAFE_SHARE if probability is None else probability
        shape = as_grid(2 if grid is None else grid, MAX_GRID, MAX_GRID)
        operations = OPERATIONS if operations is None else operations
        self.game = Game(grid=shape, magnitude=magnitude, probability=probability, operations=operations)
        self.classes, self.seed = classes, seed
        # This process's calls, then each worker's. Workers end with their epoch, so they count in shared memory.
        self._calls = torch.zeros(1 + MAX_WORKERS, dtype=torch.int64)
        self._share_calls()
        self.observer: Observer | None = None
        self.policy: Policy | None = None

    def forward(self, images: Tensor, labels: Tensor | None = None) -> Any:
        check_images(images)
        as_grid(self.game.grid, *images.shape[2:])
        pictures = Augmented(images, None if labels is None else self._weights(torch.as_tensor(labels)))
        draws = self._next_draws()
        seed = int(draws.integers(2**62))
        for round in range(self.game.rounds):
            actions = self._choose(pictures, draws, round, seed)
            pictures = self.game.play(pictures, actions, seed, round)[-1].after
        return pictures.images if labels is None else pictures[:2]

    @classmethod
    def from_policy(cls, env: BatchedEnv, policy: Policy) -> Self:
        """Copies the policy and what it observes with, so that further training leaves the transform as it is."""
        transform, (images, labels, *_) = cls(classes=len(env.data.train.classes)), env.batch
        observer = env.observer.kept_for_policy(alone=policy.alone, images=images, labels=labels)
        kept = {id(part): part for part in (env.game, observer.parts)}
        transform.game, (transform.observer, transform.policy) = env.game, copy.deepcopy((observer, policy), kept)
        return transform

    def describe(self) -> dict[str, Any]:
        plain = {"game": self.game.describe(), "classes": self.classes, "seed": self.seed, "calls": int(self._calls[0])}
        if self.policy is None or self.observer is None:
            return plain
        return plain | {"policy": self.policy.describe(), "observer": self.observer.describe()}

    def save(self, path: str | Path) -> None:
        save_policy(path, self.state_dict(), self.describe())

    @classmethod
    def load(
        cls,
        path: str | Path,
        *,
        classes: int | None = None,
        module: nn.Module | None = None,
        operations: Operations | None = None,
        observe: Any = None,
        seed: int | None = None,
    ) -> Self:
        """Reads a saved transform or agent, or the policy in a run's folder, onto the CPU.

        `classes` is for data with another number of them than the policy was trained on. Code is never stored. So a
        policy that observed a module of your own needs one of that class as `module`, which is copied and not
        changed, and one with operations or observations of your own needs those as `operations` and `observe`.
        """
        weights, description = load_policy(path)
        rules = dict(description["game"])
        names, own = rules.pop("operations"), rules.pop("own_operations")
        if (own and operations is None) or list(find_operations(operations or names)) != names:
            raise ValueError(f"{path} needs the operations that it was made with: {', '.join(names)}")
        transform = cls(classes=classes or description["classes"], seed=description["seed"] if seed is None else seed)
        transform.game = game = Game(operations=operations or names, **rules)
        transform._calls[0] = description["calls"] if seed is None else 0
        if "policy" in description:
            transform.observer = Observer.from_description(
                description["observer"], game, copy.deepcopy(module), observe
            )
            with seeded(0):
                transform.policy = Policy(game.actions, **description["policy"])
        transform.cpu().load_state_dict({name: each for name, each in weights.items() if not name.startswith(LEARNER)})
        return transform

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._share_calls()

    def _share_calls(self) -> None:
        if self.seed is not None:
            self._calls.share_memory_()

    def _choose(self, pictures: Augmented, draws: np.random.Generator, round: int, seed: int) -> Tensor:
        if self.policy is None or self.observer is None:
            return self.game.actions.sample((len(pictures.images), self.game.team_size), draws)
        device = self.policy.patch_scale.mean.device
        images, labels = to_device(pictures.images, device), pictures.labels
        labels = None if labels is None else to_device(labels, device)
        seen = self.observer(self.observer.scene(images, labels, round=round, seed=seed), alone=self.policy.alone)
        if seen.image.shape[1] != self.policy.features:
            raise ValueError("this policy observes labels or colours, and these data have another number of them")
        return self.policy.predict(seen, torch.Generator(device).manual_seed(int(draws.integers(2**62))))

    def _next_draws(self) -> np.random.Generator:
        if self.seed is None:
            return np.random.default_rng(int(torch.randint(2**62, ())))
        worker, calls = torch.utils.data.get_worker_info(), self._calls.numpy()
        caller = 0 if worker is None else 1 + worker.id
        calls[caller] += 1
        return np.random.default_rng([self.seed, calls[caller], caller])

    def _weights(self, labels: Tensor) -> Tensor:
        if labels.ndim != 1:
            return labels
        if self.classes is None or labels.is_floating_point():
            raise ValueError("labels must be weights [B, classes], or integers [B] with PatchAugment(classes=...)")
        if labels.is_cpu and len(labels) and not 0 <= labels.min() <= labels.max() < self.classes:
            raise ValueError(
                f"labels must be from 0 to {self.classes - 1}, got {labels.min()} to {labels.max()}. "
                "For data with other classes, pass their number as `classes`"
            )
        return torch.zeros(len(labels), self.classes, device=labels.device).scatter_(1, labels[:, None].long(), 1.0)
