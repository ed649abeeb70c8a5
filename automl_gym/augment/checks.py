"""What `augment_patches` accepts. Arguments that are already right pass without one torch operation."""

from typing import Any

import torch
from torch import Tensor

from automl_gym.runs import to_device

Magnitude = float | tuple[float, float] | None
MAX_SIDE = 16384


def check_images(images: Tensor) -> None:
    if not isinstance(images, Tensor) or images.dtype != torch.uint8:
        got = images.dtype if isinstance(images, Tensor) else type(images).__name__
        raise TypeError(
            f"images must be a uint8 tensor with levels 0 to 255, got {got}. Augment first, normalise after"
        )
    shape = images.shape
    if len(shape) != 4 or shape[1] not in (1, 3):
        raise ValueError(f"images must be [B, C, H, W] with 1 or 3 channels, got {list(shape)}")
    if shape[2] > MAX_SIDE or shape[3] > MAX_SIDE:
        raise ValueError(f"images may be at most {MAX_SIDE} pixels a side, got {list(shape)}")


def check_strength(magnitude: Magnitude, probability: float | None) -> tuple[float, float, float]:
    """The lowest and highest magnitude, and the probability, that these settings stand for."""
    span = (0, 1) if magnitude is None else magnitude if isinstance(magnitude, tuple | list) else (magnitude, magnitude)
    if len(span) != 2 or not 0 <= span[0] <= span[1] <= 1:
        raise ValueError(f"magnitude must be None, a number from 0 to 1, or (low, high) within that; got {magnitude!r}")
    # Drawing p from U(0, 1) and then applying with probability p is exactly one fair coin.
    chance = 0.5 if probability is None else probability
    if not 0 <= chance <= 1:
        raise ValueError(f"probability must be None or a number from 0 to 1, got {probability!r}")
    return float(span[0]), float(span[1]), float(chance)


def checked_ops(ops: Any, images: Tensor) -> Tensor:
    """As int64. Like the magnitudes, they stay on their device, so that values on the CPU can still be checked."""
    if not isinstance(ops, Tensor) or ops.dtype != torch.int64:
        ops = torch.as_tensor(ops)
        if ops.is_floating_point() or ops.is_complex() or ops.dtype == torch.bool:
            raise TypeError(f"ops must be integers, got {ops.dtype}")
        ops = ops.long()
    shape, (batch, _, height, width) = ops.shape, images.shape
    if len(shape) != 3 or shape[0] != batch:
        raise ValueError(f"ops must be [B, rows, columns] with B = {batch}, got {list(shape)}")
    _, rows, columns = shape
    if not (1 <= rows <= height and 1 <= columns <= width):
        raise ValueError(f"ops has a {rows}×{columns} grid; it must be from 1×1 to the images' {height}×{width}")
    return ops


def checked_magnitudes(magnitudes: Any, ops: Tensor) -> Tensor:
    if not isinstance(magnitudes, Tensor) or magnitudes.dtype != torch.float32 or magnitudes.requires_grad:
        magnitudes = torch.as_tensor(magnitudes).detach().float()
    if magnitudes.shape != ops.shape:
        raise ValueError(f"a tensor of magnitudes must be {list(ops.shape)} like ops, got {list(magnitudes.shape)}")
    return magnitudes


def check_values(ops: Tensor, magnitudes: Tensor | None, operations: int) -> None:
    """Values on an accelerator are not read back."""
    if ops.is_cpu and (ops.min() < -1 or ops.max() >= operations):
        raise ValueError(f"ops must be from -1 to {operations - 1}, got values from {ops.min()} to {ops.max()}")
    if magnitudes is not None and magnitudes.is_cpu:
        outside = magnitudes[magnitudes.clamp(0, 1) != magnitudes]
        if len(outside):
            raise ValueError(f"magnitude must be from 0 to 1, got {outside[0]:g}")


def checked_labels(labels: Any, images: Tensor) -> Tensor:
    if not isinstance(labels, Tensor) or labels.dtype != torch.float32:
        labels = torch.as_tensor(labels)
        labels = labels if labels.is_floating_point() else labels.float()
    if labels.ndim != 2 or labels.shape[0] != images.shape[0]:
        raise ValueError(f"labels must be weights [B, classes], such as one-hot rows, got {list(labels.shape)}")
    return labels if labels.is_cpu and images.is_cpu else to_device(labels, images.device)
