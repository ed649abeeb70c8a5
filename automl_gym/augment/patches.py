"""`augment_patches`: checks the arguments, rolls the dice, and hands the batch to a back end."""

import hashlib
import operator
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from automl_gym.augment.operations import OPERATIONS
from automl_gym.augment.plan import CERTAIN, Dice
from automl_gym.augment.primitives import Operation
from automl_gym.augment.table import ONE, STEPS, VARIANTS, tabulate

Backend = Literal["auto", "numba", "kornia"]
Magnitude = float | tuple[float, float] | None
MAX_SIDE = 16384


class Augmented(NamedTuple):
    images: Tensor  # uint8 [B, C, H, W], in the memory format that came in
    labels: Any  # float [B, classes], or None if none came in
    applied: Any = None  # [B, rows, columns]: the operation of each patch, -1 where it was left alone


def augment_patches(
    images: Tensor,
    ops: Tensor,
    labels: Tensor | None = None,
    magnitude: Magnitude | Tensor = None,
    probability: float | None = None,
    seed: int | None = None,
    backend: Backend = "auto",
    *,
    operations: Mapping[str, Operation] = OPERATIONS,
) -> Augmented:
    """Applies one operation to each patch of each image. Nothing is changed in place.

    Args:
        images: uint8 [B, C, H, W] with 1 or 3 channels, in any memory format and on any device.
        ops: integers [B, rows, columns] into `operations`; -1 leaves a patch alone. Values that are already on an
            accelerator are not read back to be checked: one out of range counts as -1 there.
        labels: weights [B, classes]. Mixup and cutmix move a share of them to the image's partner.
        magnitude: from 0 to 1, or a (low, high) range to draw from per patch. None is (0, 1). Or floats
            [B, rows, columns], one for each patch; mixup then takes that share from the partner, and draws none.
        probability: of applying a patch's operation. None draws it from U(0, 1) per patch, as the paper does.
        seed: gives the same picture on every back end and device. None takes a fresh one from the system.
        backend: "numba" for the CPU, "kornia" for any device, or "auto" for the faster that fits.
        operations: the table that `ops` points into, such as `{**OPERATIONS, "mixup": Mixup(alpha=0.2)}`.
    """
    check_images(images)
    ops = _checked_ops(ops, images, len(operations))
    labels = None if labels is None else _checked_labels(labels, images)
    steps = None
    if isinstance(magnitude, Tensor | np.ndarray) and magnitude.ndim:
        steps, magnitude = _checked_steps(torch.as_tensor(magnitude), ops), None
    dice = roll_dice(cast(Magnitude, magnitude), probability, seed)
    functions = tuple(operations.values())
    if backend not in ("auto", "numba", "kornia") or (backend == "numba" and not images.is_cpu):
        raise ValueError(
            f"backend must be 'auto', 'kornia' or, on the CPU, 'numba'; got {backend!r} on {images.device}"
        )
    if len(images) == 0:
        return Augmented(images.clone(), labels, ops)
    table = tabulate(functions, steps is not None)
    if len(table.rows) == len(table.ignores_magnitude) * VARIANTS:  # it holds step 0 alone
        dice = dice._replace(lowest=0, highest=0)
        steps = None if steps is None else torch.zeros_like(steps)
    # Each back end takes a moment to import, so only the one in use is.
    if images.is_cpu and backend != "kornia":
        from automl_gym.augment import numba_backend

        out, applied, partners, mixed = numba_backend.execute(images, ops, steps, table, dice)
    else:
        from automl_gym.augment import kornia_backend

        out, applied, partners, mixed = kornia_backend.execute(images, ops.long(), steps, functions, dice)
    if labels is not None:
        share = mixed / (ONE * images.shape[2] * images.shape[3])
        labels = labels.lerp(labels.index_select(0, partners), share.to(labels.dtype).unsqueeze(1))
    return Augmented(out, labels, applied)


def roll_dice(magnitude: Magnitude, probability: float | None, seed: int | None) -> Dice:
    span = (0, 1) if magnitude is None else magnitude if isinstance(magnitude, tuple | list) else (magnitude, magnitude)
    if len(span) != 2 or not 0 <= span[0] <= span[1] <= 1:
        raise ValueError(f"magnitude must be None, a number from 0 to 1, or (low, high) within that; got {magnitude!r}")
    # Drawing p from U(0, 1) and then applying with probability p is exactly one fair coin.
    chance = 0.5 if probability is None else probability
    if not 0 <= chance <= 1:
        raise ValueError(f"probability must be None or a number from 0 to 1, got {probability!r}")
    if seed is not None and not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be an integer or None, got {seed!r}")
    key = os.urandom(8) if seed is None else hashlib.blake2b(b"%d" % operator.index(seed), digest_size=8).digest()
    lowest, highest = (round(float(end) * STEPS) for end in span)
    return Dice(int.from_bytes(key, signed=True), round(float(chance) * CERTAIN), lowest, highest)


def check_images(images: Tensor) -> None:
    if not isinstance(images, Tensor) or images.dtype != torch.uint8:
        got = images.dtype if isinstance(images, Tensor) else type(images).__name__
        raise TypeError(
            f"images must be a uint8 tensor with levels 0 to 255, got {got}. Augment first, normalise after"
        )
    if images.ndim != 4 or images.shape[1] not in (1, 3):
        raise ValueError(f"images must be [B, C, H, W] with 1 or 3 channels, got {list(images.shape)}")
    if max(images.shape[2:]) > MAX_SIDE:
        raise ValueError(f"images may be at most {MAX_SIDE} pixels a side, got {list(images.shape)}")


def _checked_ops(ops: Tensor, images: Tensor, count: int) -> Tensor:
    ops = torch.as_tensor(ops)
    if ops.is_floating_point() or ops.is_complex() or ops.dtype == torch.bool:
        raise TypeError(f"ops must be integers, got {ops.dtype}")
    batch, _, height, width = images.shape
    if ops.ndim != 3 or ops.shape[0] != batch:
        raise ValueError(f"ops must be [B, rows, columns] with B = {batch}, got {list(ops.shape)}")
    _, rows, columns = ops.shape
    if not (1 <= rows <= height and 1 <= columns <= width):
        raise ValueError(f"ops has a {rows}×{columns} grid; it must be from 1×1 to the images' {height}×{width}")
    if ops.is_cpu and batch:
        values = ops.numpy()
        if values.min() < -1 or values.max() >= count:
            raise ValueError(f"ops must be from -1 to {count - 1}, got values from {values.min()} to {values.max()}")
    return _beside(images, ops)


def _checked_steps(magnitudes: Tensor, ops: Tensor) -> Tensor:
    """Each patch's magnitude as a whole number out of `STEPS`."""
    if magnitudes.shape != ops.shape:
        raise ValueError(f"a tensor of magnitudes must be {list(ops.shape)} like ops, got {list(magnitudes.shape)}")
    magnitudes = magnitudes.detach().float()
    within = magnitudes.nan_to_num().clamp_(0, 1)
    if magnitudes.is_cpu and not torch.equal(within, magnitudes):
        raise ValueError(f"magnitude must be from 0 to 1, got {magnitudes[within != magnitudes][0]:g}")
    return _beside(ops, within.mul_(STEPS).round_().long())


def _checked_labels(labels: Tensor, images: Tensor) -> Tensor:
    labels = torch.as_tensor(labels)
    if labels.ndim != 2 or labels.shape[0] != images.shape[0]:
        raise ValueError(f"labels must be weights [B, classes], such as one-hot rows, got {list(labels.shape)}")
    return _beside(images, labels if labels.is_floating_point() else labels.float())


def _beside(images: Tensor, tensor: Tensor) -> Tensor:
    return tensor if tensor.device == images.device else tensor.to(images.device, non_blocking=images.is_cuda)
