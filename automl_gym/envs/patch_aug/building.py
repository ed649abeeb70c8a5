"""From the caller's arguments to a checked target network."""

from typing import Any

import torch
from torch import nn

from automl_gym.data import ImageSet
from automl_gym.models import build_model
from automl_gym.runs import gains_from_bfloat16, seeded

from .classifier import IMAGENET_MEAN, IMAGENET_STD, Classifier, evaluating
from .settings import EnvSettings
from .target import Loss, WarmCosine


def build_classifier(model: str | nn.Module, data: ImageSet, settings: EnvSettings, seed: int) -> Classifier:
    recipe: dict[str, Any] | None = None
    if isinstance(model, str):
        recipe = {"name": model, "classes": len(data.classes), "channels": data.shape[0], "image_size": data.shape[1]}
        model = build_model(**recipe, pretrained=settings.pretrained, seed=seed)
        model.to(memory_format=torch.channels_last)
    elif not isinstance(model, nn.Module):
        raise TypeError(f"model must be a name or a torch.nn.Module, got {type(model).__name__}")
    imagenet = settings.pretrained and data.shape[0] == 3
    mean, std = (IMAGENET_MEAN, IMAGENET_STD) if imagenet else (data.mean.tolist(), data.std.tolist())
    automatic = settings.precision == "auto" and recipe is not None and gains_from_bfloat16(data.device)
    bfloat16 = automatic or settings.precision == "bfloat16"
    classifier = Classifier(model, mean=mean, std=std, classes=data.classes, recipe=recipe, autocasts=bfloat16)
    return classifier.to(data.device)


def try_out(classifier: Classifier, loss: Loss, data: ImageSet, seed: int) -> int:
    """Runs two images through the model and the loss, to refuse early what does not fit. Returns the logits' count."""
    images = torch.zeros(2, *data.shape, dtype=torch.uint8, device=data.device)
    with torch.no_grad(), evaluating(classifier.network), seeded(seed, data.device):
        try:
            logits = classifier(images)
        except RuntimeError:  # as from `x.view(len(x), -1)`, which needs channels-first activations
            classifier.channels_last = False
            try:
                logits = classifier(images)
            except RuntimeError as error:
                raise ValueError(f"model fails on images [B, C, H, W] = {list(images.shape)}: {error}") from error
        if logits.ndim != 2 or logits.shape[1] < len(data.classes):
            raise ValueError(
                f"model must give logits [B, {len(data.classes)}], as the labels run from 0 to "
                f"{len(data.classes) - 1}; for B = 2 it gave {list(logits.shape)}"
            )
        if (shape := loss(logits, logits.softmax(1)).shape) != (2,):
            raise ValueError(f'loss must give one value per image (reduction="none"); for 2 it gave {list(shape)}')
    return logits.shape[1]


def default_decay(steps: int) -> float:
    """The paper's 5e-4, raised for short runs, in which it would have too few steps to act."""
    return min(max(16 / steps, 5e-4), 5e-3)


def named_optimizer(name: str, model: nn.Module, settings: EnvSettings, steps: int) -> torch.optim.Optimizer:
    given = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
    chosen: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if name == "auto":  # the rate that SGD needs depends on how large pretraining left the weights
        name = "adamw" if settings.pretrained else "sgd"
    if name == "sgd":
        usual: dict[str, Any] = {"lr": 0.1, "weight_decay": default_decay(steps)}
        return torch.optim.SGD(model.parameters(), momentum=0.9, nesterov=True, foreach=True, **(usual | chosen))
    if name == "adamw":
        robust = any(isinstance(layer, nn.BatchNorm2d) for layer in model.modules())
        usual = {"lr": 1e-3 if robust else 1e-4, "weight_decay": 0.01}
        return torch.optim.AdamW(model.parameters(), fused=True, **(usual | chosen))
    raise ValueError(f"optimizer must be auto, sgd, adamw, an optimiser or a function that makes one, got {name!r}")


def build_optimizer(optimizer: Any, scheduler: Any, model: nn.Module, settings: EnvSettings, steps: int) -> Any:
    """(optimiser, scheduler). A caller's optimiser keeps its own rate unless it comes with a scheduler."""
    if isinstance(optimizer, str):
        optimizer = named_optimizer(optimizer, model, settings, steps)
        scheduler = scheduler or WarmCosine(optimizer, steps, settings.warmup)
    elif settings.learning_rate is not None or settings.weight_decay is not None:
        raise ValueError("learning_rate and weight_decay are for a named optimiser: set them on your own optimizer")
    elif not isinstance(optimizer, torch.optim.Optimizer):
        optimizer = optimizer(model.parameters())
    if set(model.parameters()).isdisjoint(p for group in optimizer.param_groups for p in group["params"]):
        raise ValueError("optimizer holds none of the model's parameters")
    if scheduler is not None and not hasattr(scheduler, "state_dict"):
        scheduler = scheduler(optimizer, steps)
    if getattr(scheduler, "optimizer", optimizer) is not optimizer:
        raise ValueError("scheduler belongs to another optimiser: pass that one as optimizer")
    return optimizer, scheduler
