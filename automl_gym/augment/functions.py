"""Operations that are plain functions on a batch of patches, such as a blur. They run after the primitives."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from automl_gym.augment.grid import blocks


class PatchFunction:
    """A user's `function(patches)` or `function(patches, magnitude)`, whose results are checked."""

    def __init__(self, function: Callable[..., Any], given_draws: str) -> None:
        self.function = function
        self.given_draws = given_draws  # what it did when it was tried as a function of `Draws`
        self.has_worked = False
        self._call = _with_magnitude(function)

    def __call__(self, name: str, patches: Tensor, magnitudes: Tensor) -> Tensor:
        try:
            result = _as_levels(self._call(patches.clone(), magnitudes), patches, check_scale=not self.has_worked)
        except Exception as error:
            if self.has_worked:
                raise
            raise TypeError(
                f"the operation {name!r} must return a Warp, Curve, Equalize or Blend for draws, or new patches for "
                f"uint8 patches [P, C, h, w]. Given draws it {self.given_draws}. Given patches: {error}"
            ) from error
        self.has_worked = True
        return result


def apply_functions(
    images: Tensor,
    applied: Tensor,
    magnitudes: Tensor,
    functions: Mapping[int, PatchFunction],
    names: list[str],
    seed: int,
) -> None:
    """Changes `images` in place. What the functions draw from torch follows `seed`, and the caller's draws go on."""
    if not any((applied == op).any() for op in functions):
        return
    device = images.device
    accelerators = [] if images.is_cpu else range(torch.get_device_module(device).device_count())
    with torch.no_grad(), torch.random.fork_rng(accelerators, device_type=device.type):
        (torch.default_generator if images.is_cpu else torch).manual_seed(seed)
        for block in blocks(*images.shape[2:], *applied.shape[1:], device):
            patches, ops, strengths = block.cut(images), block.of(applied), block.of(magnitudes)
            for op, function in functions.items():
                chosen = (ops == op).nonzero().flatten()
                if len(chosen):
                    with torch.autocast(device.type, enabled=False):
                        patches[chosen] = function(names[op], patches[chosen], strengths[chosen])
            block.paste(images, patches)


def _with_magnitude(function: Callable[..., Any]) -> Callable[[Tensor, Tensor], Any]:
    """The magnitude goes to a parameter of that name, or else to a second one that has no default."""
    called = function.forward if isinstance(function, torch.nn.Module) else function
    try:
        signature = inspect.signature(called, annotation_format=Format.STRING)
    except ValueError:  # functions written in C, such as `torch.bitwise_not`, have none
        signature = inspect.Signature()
    if "magnitude" in signature.parameters:
        return lambda patches, magnitudes: function(patches, magnitude=magnitudes)
    required = [p for p in signature.parameters.values() if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return function if len(required) > 1 else lambda patches, magnitudes: function(patches)


def _as_levels(result: Any, patches: Tensor, check_scale: bool) -> Tensor:
    if not isinstance(result, Tensor) or result.shape != patches.shape:
        got = list(result.shape) if isinstance(result, Tensor) else type(result).__name__
        raise ValueError(f"it must return a tensor of the patches' shape, {list(patches.shape)}, and returned {got}")
    if result.dtype == torch.uint8:
        return result
    levels = result.float()
    if not levels.isfinite().all():
        raise ValueError("it returned levels that are not finite")
    if check_scale and 0 < levels.max() <= 1.001 < patches.max():
        raise ValueError("it returned values from 0 to 1, and levels run from 0 to 255: multiply them by 255")
    return levels.round().clamp_(0, 255).byte()
