"""The images in front of the agents, and what the classifier makes of them, worked out only if something asks."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from automl_gym.models import FeatureMap


class Observation(NamedTuple):
    patches: Tensor  # [B, agents, D]: row by row, and then the whole-image agent's if there is one
    image: Tensor  # [B, D]

    def flat(self) -> Tensor:
        """[B * agents, 2 D]: each agent's features, then its image's."""
        return torch.cat([self.patches, self.image[:, None].expand_as(self.patches)], 2).flatten(0, 1)


class Probe(NamedTuple):
    """What to take from a pass of `network` besides the logits."""

    network: nn.Module
    feature_map: FeatureMap | None = None
    gradient: bool = False


class _Pass(NamedTuple):
    logits: Tensor
    activations: Tensor | None = None
    gradient: Tensor | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """What a part of the observation is worked out from. The classifier runs once at most, however many ask."""

    images: Tensor
    """uint8 [B, C, H, W], after the rounds played so far."""
    labels: Tensor | None
    """Weights [B, classes]. A batch transform may be given none."""
    grid: tuple[int, int]
    progress: float
    """The share of the training that is done."""
    round: int
    """Rounds played on these images so far."""
    seed: int
    """For random draws that should repeat. It changes with each batch."""
    classify: Callable[[Tensor], Tensor]
    """From images to logits, leaving the classifier as it was."""
    probe: Probe | None = None

    @property
    def logits(self) -> Tensor:
        """[B, classes]."""
        return self._pass.logits

    @property
    def activations(self) -> Tensor:
        """[B, C, h, w]: the classifier's last feature map that is as fine as the grid, or its `feature_layer`."""
        if self._pass.activations is None:
            raise ValueError("observe: the model has no feature map that is as fine as the grid")
        return self._pass.activations

    @property
    def class_activation(self) -> Tensor:
        """[B, 1, h, w]: Grad-CAM for the predicted class. Only where the env observes "saliency"."""
        activations, gradient = self.activations, self._pass.gradient
        if gradient is None:
            raise ValueError('class_activation is worked out only with "saliency" in observe')
        return (gradient.mean((2, 3), keepdim=True) * activations).sum(1, keepdim=True).relu()

    @cached_property
    def _pass(self) -> _Pass:
        if self.probe is None or self.probe.feature_map is None:
            with torch.no_grad():
                return _Pass(self.classify(self.images))
        network, feature_map, gradient = self.probe.network, self.probe.feature_map, self.probe.gradient
        outputs: list[Tensor] = []

        def keep(output: Tensor) -> Tensor | None:  # a copy, as the next layer may work in place
            outputs.append(output.detach().to(torch.float32, copy=True).requires_grad_(gradient))
            return outputs[0].to(output.dtype, copy=True) if gradient else None

        with feature_map.hooked(network, keep), torch.enable_grad() if gradient else nullcontext():
            logits = self.classify(self.images)
            slopes = torch.autograd.grad(logits.amax(1).sum(), outputs) if gradient else ()
        return _Pass(logits.detach(), *map(feature_map.read, (outputs[0].detach(), *slopes)))
