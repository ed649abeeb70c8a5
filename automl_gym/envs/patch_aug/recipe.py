"""How the classifier is trained where the caller does not say: the optimiser, its schedule and what goes with it."""

import math
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from automl_gym.models.muon import FULL_RATE, Muon

from .settings import EnvSettings

MUON_SMOOTHING = 0.2
SHORT_RUN = 1024  # steps, up to which Muon has its full rate


class WarmCosine(torch.optim.lr_scheduler.LRScheduler):
    """A linear rise over the first `warmup` share of the steps, then the paper's cosine decay."""

    def __init__(self, optimizer: Optimizer, steps: int, warmup: float) -> None:
        self.steps, self.rising_steps = steps, round(warmup * steps)
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        rise = min(1, (self.last_epoch + 1) / (self.rising_steps + 1))
        return [rate * rise * self.decay() for rate in self.base_lrs]

    def decay(self) -> float:
        return (1 + math.cos(math.pi * self.last_epoch / self.steps)) / 2


class WarmLinear(WarmCosine):
    def decay(self) -> float:
        return 1 - self.last_epoch / self.steps


def build_optimizer(optimizer: Any, scheduler: Any, model: nn.Module, settings: EnvSettings, steps: int) -> Any:
    """(optimiser, scheduler). A caller's optimiser keeps its own rate unless it comes with a scheduler."""
    if isinstance(optimizer, str):
        optimizer = named_optimizer(model, settings, steps)
        schedule = WarmLinear if isinstance(optimizer, Muon) else WarmCosine
        scheduler = scheduler or schedule(optimizer, steps, settings.warmup)
    elif settings.learning_rate is not None or settings.weight_decay is not None:
        raise ValueError("learning_rate and weight_decay are for a named optimiser: set them on your own optimizer")
    elif callable(optimizer):
        optimizer = optimizer(model.parameters())
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"optimizer must be a name, one torch optimiser or a function that makes one, got {optimizer!r}"
        )
    if set(model.parameters()).isdisjoint(p for group in optimizer.param_groups for p in group["params"]):
        raise ValueError("optimizer holds none of the model's parameters")
    if callable(scheduler):
        scheduler = scheduler(optimizer, steps)
    if scheduler is not None and not (hasattr(scheduler, "step") and hasattr(scheduler, "state_dict")):
        raise TypeError(f"scheduler must be one torch scheduler or a function that makes one, got {scheduler!r}")
    if getattr(scheduler, "optimizer", optimizer) is not optimizer:
        raise ValueError("scheduler belongs to another optimiser: pass that one as optimizer")
    return optimizer, scheduler


def named_optimizer(model: nn.Module, settings: EnvSettings, steps: int) -> Optimizer:
    given = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
    chosen: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    name = suitable_optimizer(model, settings.pretrained) if settings.optimizer == "auto" else settings.optimizer
    if name == "muon":
        if not any(isinstance(layer, nn.Conv2d) for layer in model.modules()):
            raise ValueError('optimizer "muon" is for convolutions, and the model has none: use "sgd" or "adamw"')
        # Weights of fixed norm forget in about 1 / rate² steps, which should stay a like share of a longer run.
        return Muon(model, **{"lr": FULL_RATE * math.sqrt(min(1, SHORT_RUN / steps))} | chosen)
    if name == "sgd":
        # The paper's 5e-4, raised for short runs, in which it would have too few steps to act.
        usual: dict[str, Any] = {"lr": 0.1, "weight_decay": min(max(16 / steps, 5e-4), 5e-3)}
        return torch.optim.SGD(model.parameters(), momentum=0.9, nesterov=True, foreach=True, **(usual | chosen))
    usual = {"lr": 1e-3 if batch_norms(model) else 1e-4, "weight_decay": 0.01}
    return torch.optim.AdamW(model.parameters(), fused=True, **(usual | chosen))


def suitable_optimizer(model: nn.Module, pretrained: bool) -> str:
    """Muon's long steps need BatchNorm, and would undo any earlier training, which shows in its statistics."""
    if pretrained:  # the rate that SGD needs depends on how large pretraining left the weights
        return "adamw"
    norms = batch_norms(model)
    untrained = all(
        norm.running_mean is not None and (norm.running_mean.is_meta or not norm.running_mean.any()) for norm in norms
    )
    convolutional = any(isinstance(layer, nn.Conv2d) for layer in model.modules())
    return "muon" if norms and untrained and convolutional else "sgd"


def batch_norms(model: nn.Module) -> list[nn.BatchNorm2d]:
    return [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
