"""Building a named network for images of any size, although many of timm's take only some sizes."""

from typing import Any

import torch
from torch import nn

from .feature_maps import Size
from .table import MODELS, build_model, timm_config

USUAL_REDUCTION = 32  # pixels along the side of one cell in a network's last map
# What timm's networks raise, as they are built or run, for a size that they cannot take.
SIZE_ERRORS = (AssertionError, RuntimeError, TypeError, ZeroDivisionError)


def build_for_size(
    name: str, *, classes: int, channels: int, size: Size, pretrained: bool, seed: int, crops: bool = False
) -> tuple[nn.Module, Size | None]:
    """The network, and the size to which its images must be scaled, or None if it takes them as they are.

    With `crops` it will also be given parts of the images, however small.
    """
    options: dict[str, Any] = {"classes": classes, "channels": channels, "pretrained": pretrained, "seed": seed}
    if name in MODELS:
        return build_model(name, image_size=size, **options), None
    config = timm_config(name)
    network = None
    if not (config and config.fixed_input_size):
        network = build_model(name, image_size=size, **options)
        if _failure(network, channels, (1, 1) if crops else size) is None:
            return network, None
    failure: Exception | None = None
    for candidate in _candidates(size, _patch_side(name) if network is None else 1, config and config.input_size[1:]):
        try:
            built = build_model(name, image_size=candidate, **options) if network is None else network
        except SIZE_ERRORS as error:
            failure = error
        else:
            if (failure := _failure(built, channels, candidate)) is None:
                return built, None if candidate == size and not crops else candidate
    raise ValueError(f"model {name!r} fails on images of {size[0]}×{size[1]} and at its own size: {failure}")


def _candidates(size: Size, patch: int, published: Size | None) -> list[Size]:
    """Cheapest first. Each is a whole number of patches, as a patch embedding would drop the remainder unseen."""
    height, width = size
    sizes = [(-(-height // step) * step, -(-width // step) * step) for step in (patch, max(patch, USUAL_REDUCTION))]
    sizes += [(max(sizes[-1]), max(sizes[-1])), *([published] if published else [])]
    return list(dict.fromkeys(sizes))


def _patch_side(name: str) -> int:
    """Of the network's patch embedding, or 1 if it has none."""
    with torch.device("meta"):
        network = build_model(name, classes=1, image_size=timm_config(name).input_size[1:])
    sides = (getattr(layer, "patch_size", None) for layer in network.modules() if "Embed" in type(layer).__name__)
    return next((max(side) for side in sides if isinstance(side, tuple)), 1)


def _failure(network: nn.Module, channels: int, size: Size) -> Exception | None:
    try:
        with torch.no_grad():
            network.eval()(torch.zeros(1, channels, *size))
    except SIZE_ERRORS as error:
        return error
    finally:
        network.train()
    return None
