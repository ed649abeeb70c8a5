"""From PatchAugEnv's arguments to its checked parts."""

import dataclasses
import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from automl_gym.augment import OPERATIONS, Operations, as_grid
from automl_gym.data import ImageSet, Splits, load_data
from automl_gym.models.muon import Muon
from automl_gym.runs import resolve_device

from .batches import Batches
from .game import Game
from .mirroring import mirroring_is_harmless
from .networks import build_classifier
from .observer import Observer
from .recipe import MUON_SMOOTHING, build_optimizer
from .rewards import Reward, find_reward
from .settings import EnvSettings
from .target import Loss, Target, count_logits, cross_entropy

MAX_BATCH_BYTES = 2**30  # of uint8 pixels: about 7,000 images of 224×224
BORROWED_SHARE, MOST_BORROWED = 0.1, 512  # of the training images, to serve as held-out ones
TAKE_OBJECTS = ("reward", "features", "observe", "optimizer")


class Parts(NamedTuple):
    settings: EnvSettings
    data: Splits
    held_out: ImageSet | None
    game: Game
    target: Target
    observer: Observer
    reward: Reward
    batches: Batches
    total_steps: int
    refreshes_statistics: bool


def assemble(
    data: Any,
    test_data: Any,
    model: str | nn.Module,
    *,
    held_out: Any = None,
    operations: Operations = OPERATIONS,
    scheduler: Any = None,
    loss: Loss = cross_entropy,
    seed: int = 0,
    device: str | torch.device | None = None,
    distributed: bool = False,
    **options: Any,
) -> Parts:
    given = {name: options.get(name, getattr(EnvSettings, name)) for name in TAKE_OBJECTS}
    settings = EnvSettings(**{name: value for name, value in options.items() if name not in given or _is_named(value)})
    seed, reward, device = checked_seed(seed), find_reward(given["reward"]), _choose_device(device, model)
    rank, ranks = (torch.distributed.get_rank(), torch.distributed.get_world_size()) if distributed else (0, 1)

    data = load_data(data, test_data, held_out=held_out, **settings.data_options())
    flip = mirroring_is_harmless(data.train) if settings.flip is None else settings.flip
    withheld = _rows_to_withhold(data) if settings.withhold else np.zeros(0, np.int64)
    data = data.to(device)
    train, held_out = data.train, data.held_out
    if held_out is None and len(withheld):
        held_out = train.subset(withheld)
    size = min(settings.batch_size, len(train))
    if size * math.prod(train.shape) > MAX_BATCH_BYTES:
        raise ValueError(f"a batch of {size} × {train.shape} is over 1 GiB: lower batch_size or image_size")
    steps = math.ceil(settings.epochs * len(train) / (size * ranks))

    rules = {name: getattr(settings, name) for name in ("whole_image", "rounds", "magnitude", "probability")}
    grid = as_grid(settings.grid, *train.shape[1:])
    game = Game(grid=grid, action_kind=settings.actions, operations=operations, **rules)

    start: dict[str, Any] = {"pretrained": settings.pretrained, "precision": settings.precision, "seed": seed}
    classifier = build_classifier(model, train, preparation=data.preparation, **start)
    classes = count_logits(classifier, loss, train, seed)
    optimizer, scheduler = build_optimizer(given["optimizer"], scheduler, classifier.network, settings, steps)
    muon = isinstance(optimizer, Muon)
    usual_smoothing = MUON_SMOOTHING if muon and loss is cross_entropy else 0.0
    smoothing = usual_smoothing if settings.label_smoothing is None else settings.label_smoothing
    target = Target(classifier, optimizer, scheduler, loss=loss, smoothing=smoothing, distributed=distributed)
    # Statistics from plain images would not suit a network that has only seen black borders, or enlarged crops.
    plain_suits = settings.padding == "reflect" and settings.crop == "shifted"
    refreshes = muon and plain_suits if settings.refresh_statistics is None else settings.refresh_statistics

    blank = torch.zeros(2, *train.shape, dtype=torch.uint8, device=device)
    observer = Observer.build(game, given["features"], settings.feature_layer, given["observe"], classifier, blank)
    batches = Batches(
        data=train,
        settings=settings,
        size=size,
        classes=classes,
        flip=flip,
        seed=seed,
        rank=rank,
        ranks=ranks,
        withheld=withheld,
        withheld_until=round(settings.withhold * steps),
    )
    if not flip and settings.flip is None:
        note = "Images are not mirrored, since their classes differ by which way they face."
        data = dataclasses.replace(data, notes=[*data.notes, note])
    return Parts(settings, data, held_out, game, target, observer, reward, batches, steps, refreshes)


def checked_seed(seed: Any) -> int:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**63):
        raise ValueError(f"seed must be a whole number from 0 to 2**63 - 1, got {seed!r}")
    return int(seed)


def _is_named(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, tuple) and all(isinstance(each, str) for each in value))


def _rows_to_withhold(data: Splits) -> np.ndarray:
    """The held-out pictures where they are trained on too, which come last; or where there are none, a random few."""
    count = len(data.train)
    if data.held_out is not None:
        return np.arange(data.first_held_out_row, count)
    return np.random.default_rng(0).permutation(count)[: min(math.ceil(BORROWED_SHARE * count), MOST_BORROWED)]


def _choose_device(device: str | torch.device | None, model: str | nn.Module) -> torch.device:
    """By default the caller's model stays where it is."""
    if device is None and isinstance(model, nn.Module) and (parameter := next(model.parameters(), None)) is not None:
        return parameter.device
    return resolve_device(device or "auto")
