"""The batched core: one step is one mini-batch and one optimiser step. Every other interface is a view of it."""

import copy
import dataclasses
import difflib
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple, NoReturn, Self

import torch
from torch import Tensor, nn

from automl_gym.augment import OPERATIONS, Augmented, Operation, as_grid, augment_patches
from automl_gym.augment.patches import Magnitude, roll_dice
from automl_gym.data import Splits, load_data
from automl_gym.runs import resolve_device

from .batches import Batch, Batches
from .building import build_classifier, build_optimizer, try_out
from .features import CropFeatures, LayerFeatures, Observation, build_encoder
from .rewards import Feedback, Reward, find_reward, patch_credit, team_rewards
from .settings import EnvSettings
from .tally import Tally
from .target import Loss, Target, cross_entropy

MAX_BATCH_BYTES = 2**30  # of uint8 pixels: about 7,000 images of 224×224
STEPS_BETWEEN_CHECKS = 200  # for a diverged loss, on a device where each look makes the host wait


class Step(NamedTuple):
    rewards: Tensor  # [B]: each team's
    patch_rewards: Tensor  # [B, N]: each agent's, which is its team's unless credit="patch"
    terminated: bool
    applied: Tensor  # [B, N]: -1 where the draw left a patch alone
    loss: Tensor  # [B]: on the augmented images


class BatchedEnv:
    """PatchAugEnv's state and rules, in tensors on the model's device. The arguments are described there."""

    def __init__(
        self,
        data: Any = "digits",
        test_data: Any = None,
        model: str | nn.Module = "small",
        *,
        reward: str | Reward = EnvSettings.reward,
        features: str | nn.Module = EnvSettings.features,
        operations: Mapping[str, Operation] = OPERATIONS,
        optimizer: Any = EnvSettings.optimizer,
        scheduler: Any = None,
        loss: Loss = cross_entropy,
        seed: int = 0,
        device: str | torch.device | None = None,
        distributed: bool = False,
        **options: Any,
    ) -> None:
        self.settings = settings = _checked_settings(options, seed)
        self.reward, self.operations = find_reward(reward), dict(operations)
        self.device = _choose_device(device, model)
        self.rank, self.ranks = (
            (torch.distributed.get_rank(), torch.distributed.get_world_size()) if distributed else (0, 1)
        )
        flip = settings.mirrors(data)
        if not isinstance(data, Splits):
            chosen = {name: getattr(settings, name) for name in ("image_size", "per_class", "validation")}
            data = load_data(data, test_data, **chosen)
        self.data = Splits(data.train.to(self.device), data.test and data.test.to(self.device), data.notes)
        train = self.data.train
        self.grid = as_grid(settings.grid, *train.shape[1:])
        self.batch_size, self.patches = min(settings.batch_size, len(train)), math.prod(self.grid)
        if self.batch_size * math.prod(train.shape) > MAX_BATCH_BYTES:
            raise ValueError(
                f"a batch of {self.batch_size} × {train.shape} is over 1 GiB: lower batch_size or image_size"
            )
        self.total_steps = math.ceil(settings.epochs * len(train) / (self.batch_size * self.ranks))

        self.classifier = build_classifier(model, train, settings, seed)
        classes = try_out(self.classifier, loss, train, seed)
        optimizer, scheduler = build_optimizer(optimizer, scheduler, self.model, settings, self.total_steps)
        self.target = Target(self.classifier, optimizer, scheduler, loss, distributed)
        blank = torch.zeros(2, *train.shape, dtype=torch.uint8, device=self.device)
        self.encoder = build_encoder(features, settings.feature_layer, self.classifier, blank, self.grid)
        alone = isinstance(self.encoder, CropFeatures)
        self.crop_encoder = self.encoder if alone else build_encoder("pixels", None, self.classifier, blank, self.grid)
        self.feature_size, self.crop_feature_size = (e(blank).image.shape[1] for e in (self.encoder, self.crop_encoder))

        pad = min(train.shape[1:]) // 8 if settings.pad is None else settings.pad
        self._batches = Batches(
            train,
            size=self.batch_size,
            classes=classes,
            pad=pad,
            flip=flip,
            seed=seed,
            rank=self.rank,
            ranks=self.ranks,
        )
        self.tally = Tally(self.ops, self.device)
        self.steps = 0  # of the optimiser
        self.last: tuple[Batch, Tensor | None, Augmented] | None = None  # the last step's batch, actions and result
        self._frozen, self._idle_steps = False, 0
        self._now: dict[str, Any] = {}  # what has been worked out for the current batch
        self._start = self.state_dict()

    @property
    def model(self) -> nn.Module:
        return self.classifier.network

    @property
    def ops(self) -> tuple[str, ...]:
        """The actions' names."""
        return tuple(self.operations)

    @property
    def seed(self) -> int:
        return self._batches.seed

    @property
    def finished(self) -> bool:
        return self.steps >= self.total_steps

    @property
    def training(self) -> bool:
        """Whether the next step will move the weights."""
        return not (self._frozen or self.finished)

    @property
    def position(self) -> int:
        """Of the current batch in the stream. Steps that do not train move it only for as long as they last."""
        return self.steps + self._idle_steps

    @property
    def batch(self) -> Batch:
        """The current mini-batch, before patch augmentation."""
        if "batch" not in self._now:
            self._now["batch"] = self._batches[self.position]
        return self._now["batch"]

    @property
    def magnitude(self) -> Magnitude:
        """What the current batch's magnitudes are drawn from."""
        magnitude = self.settings.magnitude
        if self.settings.magnitude_schedule == "constant":
            return magnitude
        low, high = (0, 1) if magnitude is None else magnitude if isinstance(magnitude, tuple) else (magnitude,) * 2
        share = min(1, (self.steps + 1) / self.total_steps)
        return low * share, high * share

    def observe(self, *, alone: bool = False) -> Observation:
        """The current batch's features; free when repeated. With `alone`, a patch's depend on its own pixels only."""
        encoder = self.crop_encoder if alone else self.encoder
        name = "crops" if isinstance(encoder, CropFeatures) else "layer"
        if name not in self._now:
            if isinstance(encoder, LayerFeatures):
                self._now.pop("clean_loss", None)  # left by a step that failed; the pass must be heard
                with encoder.listening() as heard:
                    self._clean_loss()
                self._now[name] = heard[encoder.call]
            else:
                self._now[name] = encoder(self.batch.images)
        return self._now[name]

    def step(self, actions: Any, *, check: bool = True) -> Step:
        """Applies `actions` [B, N], trains on the result, and moves to the next batch.

        Checking actions that are on a GPU makes the host wait. Code that samples them itself passes `check=False`.
        """
        actions = self._checked(actions) if check else actions
        batch, augmented, trains = self.batch, self.augment(actions), self.training
        clean_loss, applied = self._clean_loss(), augmented.applied.flatten(1)
        loss, gradient = self._train_and_measure(augmented, actions)
        self.last = batch, actions, augmented
        feedback = Feedback(clean_loss, loss, batch.images, augmented.images, batch.labels, augmented.labels, applied)
        rewards = team_rewards(self.reward, feedback)
        if trains:
            self.tally.add("reward", rewards)
        shares = rewards[:, None] if gradient is None else patch_credit(self.reward, feedback, gradient, self.grid)
        terminated = self.position % self.settings.episode_length == 0 or (trains and self.finished)
        return Step(rewards, shares.expand_as(applied), terminated, applied, loss)

    def augment(self, actions: Tensor) -> Augmented:
        """The current batch under `actions` [B, N]. Nothing moves."""
        images, labels, seed, _ = self.batch
        ops, probability = actions.reshape(-1, *self.grid), self.settings.probability
        return augment_patches(images, ops, labels, self.magnitude, probability, seed, operations=self.operations)

    def train_on(self, augmented: Augmented, actions: Tensor | None = None) -> Any:
        """A step for policies that need no features and no reward: trains on their version of the current batch.

        Returns each image's loss [B], or None while the env does not train. `actions` are only counted.
        """
        losses, batch = None, self.batch
        if self.training:
            losses = self.target.train(augmented.images, augmented.labels, seed=batch.model_seed)
            self.tally.add("loss", losses)
            if actions is not None:
                self.tally.add_choices(actions, late=self.steps >= self.total_steps // 2)
            self.steps += 1
        else:
            self._idle_steps += 1
        self.last, self._now = (batch, actions, augmented), {}
        if self.steps % STEPS_BETWEEN_CHECKS == 0 and losses is not None:
            self.tally.check()
        return losses

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Steps inside see the coming batches and train nothing. Afterwards the training is where it was."""
        before = self._frozen, self._idle_steps
        self._frozen = True
        try:
            yield
        finally:
            self._now = self._now if self._idle_steps == before[1] else {}
            self._frozen, self._idle_steps = before

    def evaluate(self, data: Any = None) -> dict[str, float]:
        """`accuracy`, from 0 to 1, and mean `loss`, on the test set or on another `ImageSet`."""
        data = self.data.test if data is None else data.to(self.device)
        if data is None:
            raise ValueError("evaluate() needs test images: pass test_data to PatchAugEnv")
        self.tally.check()
        return self.target.evaluate(data, self.batch_size)

    def restart(self, seed: int | None = None) -> None:
        """Starts the training over from the first weights. A seed changes the batches and every draw."""
        self.load_state_dict(self._start | {"seed": self.seed if seed is None else _checked_seed(seed)})

    def state_dict(self) -> dict[str, Any]:
        """A copy of all that the training depends on. Draws follow from the seed and the step."""
        parts = {"target": self.target.state_dict(), "tally": self.tally.state_dict()}
        return {"seed": self.seed, "steps": self.steps, **parts}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.target.load_state_dict(state["target"])
        self.tally.load_state_dict(state["tally"])
        self._batches.seed, self.steps = state["seed"], state["steps"]
        self._idle_steps, self._now, self.last = 0, {}, None

    def fork(self) -> Self:
        """An independent copy of the training, with its own model. The images are shared."""
        shared = [self.data, self.data.train, self._start]
        twin = object.__new__(type(self))
        twin.__dict__ = copy.deepcopy(self.__dict__, {id(part): part for part in shared})
        if self._frozen:
            twin._frozen, twin._idle_steps, twin._now = False, 0, {}
        return twin

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise TypeError(
            "a live PatchAugEnv cannot be pickled or copied, since the copy would train and your model would not. "
            "Use the native adapters in automl_gym.baselines (Stable-Baselines3, tianshou, TorchRL), "
            "fork() for an independent copy, or state_dict() to save it"
        )

    def _clean_loss(self) -> Tensor:
        if "clean_loss" not in self._now:
            images, labels, _, seed = self.batch
            self._now["clean_loss"] = self.target.losses(images, labels, mode=self.settings.reward_mode, seed=seed)
        return self._now["clean_loss"]

    def _train_and_measure(self, augmented: Augmented, actions: Tensor) -> tuple[Tensor, Tensor | None]:
        """The augmented loss and, for credit per patch, its gradient by the pixels: from the step itself if it can."""
        credits, mode, seed = self.settings.credit == "patch", self.settings.reward_mode, self.batch.model_seed
        images, labels, _ = augmented
        if self.training and mode == "train":
            pixels = images.float().requires_grad_() if credits else images
            return self.train_on(augmented._replace(images=pixels), actions), pixels.grad
        loss = self.target.losses(images, labels, mode=mode, seed=seed)
        gradient = self.target.pixel_gradient(images, labels, mode=mode, seed=seed) if credits else None
        self.train_on(augmented, actions)
        return loss, gradient

    def _checked(self, actions: Any) -> Tensor:
        actions = torch.as_tensor(actions)
        if actions.is_floating_point() or actions.dtype == torch.bool:
            raise TypeError(f"actions must be integers, got {actions.dtype}")
        if actions.shape not in ((self.batch_size, self.patches), (self.batch_size, *self.grid)):
            raise ValueError(f"actions must be [B, N] = [{self.batch_size}, {self.patches}], got {list(actions.shape)}")
        lowest, highest = torch.stack(actions.aminmax()).tolist()
        if lowest < -1 or highest >= len(self.ops):
            raise ValueError(
                f"actions must be from 0 to {len(self.ops) - 1}, or -1 for none; got {lowest} to {highest}"
            )
        return actions.to(self.device, torch.int64, non_blocking=actions.is_cpu).flatten(1)


def _checked_settings(options: dict[str, Any], seed: int) -> EnvSettings:
    known = [field.name for field in dataclasses.fields(EnvSettings)]
    for name in options.keys() - known:
        close = difflib.get_close_matches(name, [*known, "scheduler", "test_data"], n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The settings are {', '.join(known)}"
        raise TypeError(f"PatchAugEnv has no option {name!r}. {hint}")
    settings = EnvSettings(**options)
    roll_dice(settings.magnitude, settings.probability, _checked_seed(seed))
    return settings


def _checked_seed(seed: Any) -> int:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**63):
        raise ValueError(f"seed must be a whole number from 0 to 2**63 - 1, got {seed!r}")
    return int(seed)


def _choose_device(device: str | torch.device | None, model: str | nn.Module) -> torch.device:
    """By default the caller's model stays where it is."""
    if device is None and isinstance(model, nn.Module) and (parameter := next(model.parameters(), None)) is not None:
        return parameter.device
    return resolve_device(device or "auto")
