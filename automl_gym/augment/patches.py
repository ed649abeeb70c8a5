"""`augment_patches`: checks the arguments, fixes the random draws, and hands the batch to a back end.

Between two training steps nothing is left in the processor's caches, and each torch operation then costs as much as
augmenting thirty small images. So the usual way through this file and the Numba back end makes almost none.
"""

import hashlib
import importlib
import operator
import os
from functools import cache
from types import ModuleType
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from automl_gym.augment.checks import (
    Magnitude,
    check_images,
    check_strength,
    checked_labels,
    checked_magnitudes,
    checked_ops,
)
from automl_gym.augment.functions import apply_functions
from automl_gym.augment.operations import OPERATIONS, Operations, find_operations
from automl_gym.augment.plan import CERTAIN, DrawRules, magnitude_step
from automl_gym.augment.table import ONE, STEPS, tabulate
from automl_gym.runs import to_device

Backend = Literal["auto", "numba", "kornia"]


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
    operations: Operations = OPERATIONS,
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
        operations: what `ops` points into, such as `["rotate", blur]` or `{**OPERATIONS, "mixup": Mixup(0.2)}`.
    """
    return _augment(images, ops, labels, magnitude, probability, seed, backend, operations)[0]


def mixed_shares(
    images: Tensor,
    ops: Tensor,
    magnitude: Magnitude | Tensor,
    probability: float | None,
    seed: int,
    *,
    operations: Operations = OPERATIONS,
) -> Tensor:
    """[B, rows, columns]: the share of its image's label that `augment_patches` moves to the partner for each patch."""
    mixed = _augment(images, ops, None, magnitude, probability, seed, "auto", operations)[1]
    return mixed / (ONE * images.shape[2] * images.shape[3])


def _augment(
    images: Tensor,
    ops: Tensor,
    labels: Any,
    magnitude: Any,
    probability: float | None,
    seed: int | None,
    backend: Backend,
    operations: Operations,
) -> tuple[Augmented, Tensor]:
    check_images(images)
    ops = checked_ops(ops, images)
    labels = None if labels is None else checked_labels(labels, images)
    magnitudes = checked_magnitudes(magnitude, ops) if getattr(magnitude, "ndim", 0) else None
    rules = _draw_rules(magnitude if magnitudes is None else None, probability, seed)
    named = OPERATIONS if operations is OPERATIONS else find_operations(operations)
    execute = _back_end(backend, images.is_cpu).execute
    if images.shape[0] == 0:
        nothing = to_device(ops, images.device)
        return Augmented(images.clone(), labels, nothing), nothing
    tabulated = tabulate(tuple(named.values()), magnitudes is not None)
    in_table = rules if tabulated.has_magnitudes else rules._replace(lowest=0, highest=0)
    out, labels, applied, mixed = execute(images, ops, magnitudes, labels, tabulated, in_table)
    if tabulated.functions:
        if magnitudes is None:
            magnitudes = magnitude_step(rules, torch.arange(ops.numel()).view(ops.shape)) / STEPS
        magnitudes = to_device(magnitudes, images.device)
        apply_functions(out, applied, magnitudes, tabulated.functions, list(named), rules.key)
    return Augmented(out, labels, applied), mixed


def _draw_rules(magnitude: Any, probability: float | None, seed: int | None) -> DrawRules:
    lowest, highest, chance = check_strength(magnitude, probability)
    if seed is not None and not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be an integer or None, got {seed!r}")
    key = os.urandom(8) if seed is None else hashlib.blake2b(b"%d" % operator.index(seed), digest_size=8).digest()
    return DrawRules(
        int.from_bytes(key, signed=True), round(chance * CERTAIN), round(lowest * STEPS), round(highest * STEPS)
    )


@cache
def _back_end(backend: Backend, on_cpu: bool) -> ModuleType:
    """Each takes a moment to import, so only the one in use is."""
    if backend not in ("auto", "numba", "kornia") or (backend == "numba" and not on_cpu):
        raise ValueError(f"backend must be 'auto', 'kornia' or, for images on the CPU, 'numba'; got {backend!r}")
    return importlib.import_module(
        f"automl_gym.augment.{'numba' if on_cpu and backend != 'kornia' else 'kornia'}_backend"
    )
