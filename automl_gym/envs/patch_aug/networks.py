"""From a model's name, or a module, to a `Classifier` that feeds it as its weights expect."""

from statistics import fmean
from typing import Any

import torch
from torch import nn

from automl_gym.data import ImageSet, Preparation
from automl_gym.models import build_for_size
from automl_gym.runs import gains_from_bfloat16

from .classifier import Classifier

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def build_classifier(
    model: str | nn.Module,
    data: ImageSet,
    *,
    preparation: Preparation | None = None,
    pretrained: bool = False,
    precision: str = "auto",
    seed: int = 0,
) -> Classifier:
    """The network that is to be trained on `data`, on its device.

    `preparation` is that of the pictures that it is scored on, where it differs from that of `data`.
    """
    if not isinstance(model, str | nn.Module):
        raise TypeError(f"model must be a name or a torch.nn.Module, got {type(model).__name__}")
    named, (channels, height, width) = isinstance(model, str), data.shape
    preparation = preparation or data.preparation
    options: dict[str, Any] = {}
    if model == "small" and preparation.resize == "crop":
        width = max(height, width)  # in version-1 checkpoints, which all crop, its stride follows the height
    if isinstance(model, str):
        model, options = _named_network(model, len(data.classes), channels, (height, width), pretrained, seed)
    # A timm module that the caller built does not say whether its weights were loaded.
    if pretrained or (not named and hasattr(model, "pretrained_cfg")):
        options |= _published_statistics(model, channels)
    else:
        options |= {"mean": data.mean.tolist(), "std": data.std.tolist()}
    autocasts = precision == "bfloat16" or (precision == "auto" and named and gains_from_bfloat16(data.device))
    classifier = Classifier(model, classes=data.classes, preparation=preparation, autocasts=autocasts, **options)
    return classifier.to(data.device)


def build_feature_network(features: str | nn.Module, target: Classifier, size: tuple[int, int]) -> Classifier:
    """A frozen network for images of `size` and any crop of them: a pretrained one of timm's, or a module.

    It is on the device of `target`, the classifier in training. Grey images must be expanded to `len(mean)` channels.
    """
    if isinstance(features, nn.Module):
        timm_module = hasattr(features, "pretrained_cfg")
        statistics = {"mean": target.mean, "std": target.std}
        options = _published_statistics(features, len(target.mean)) if timm_module else statistics
        return Classifier(features, channels_last=False, **options).to(target.scale.device)
    try:
        network, options = _named_network(features, 0, 3, size, pretrained=True, seed=0, crops=True)
    except ValueError as error:
        raise ValueError(f"features must be target, pixels, a module or a pretrained timm name: {error}") from error
    options |= _published_statistics(network, 3)
    return Classifier(network, autocasts=target.autocasts, **options).to(target.scale.device)


def _named_network(
    name: str, classes: int, channels: int, size: tuple[int, int], pretrained: bool, seed: int, crops: bool = False
) -> tuple[nn.Module, dict[str, Any]]:
    """The network, and the `Classifier`'s options that follow from it."""
    recipe: dict[str, Any] = {"name": name, "classes": classes, "channels": channels}
    network, input_size = build_for_size(**recipe, size=size, pretrained=pretrained, seed=seed, crops=crops)
    network.to(memory_format=torch.channels_last)
    return network, {"recipe": recipe | {"image_size": input_size or size}, "input_size": input_size}


def _published_statistics(network: nn.Module, channels: int) -> dict[str, Any]:
    """For grey images timm adds up the first layer's weights, which then expect the three channels' average."""
    config = getattr(network, "pretrained_cfg", {})
    published = {"mean": config.get("mean", IMAGENET_MEAN), "std": config.get("std", IMAGENET_STD)}
    return {name: each if len(each) == channels else [fmean(each)] * channels for name, each in published.items()}
