"""Grad-CAM (Selvaraju et al., 2017): where in an image a classifier finds its evidence."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate

from automl_gym.envs.patch_aug.classifier import Classifier, evaluating
from automl_gym.envs.patch_aug.features import find_layer

IMPORTANCE_BINS = ("Not important", "Normal", "Important", "Very important")


class GradCam:
    """On the classifier's last feature map, found by running `images`. A transformer may have none."""

    def __init__(self, classifier: Classifier, images: Tensor) -> None:
        self.classifier = classifier
        self.layer = find_layer(classifier, images, (2, 2), None)

    def __call__(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Maps [B, H, W], each from 0 to 1, for the classes `labels` [B]; and the logits. The network is unchanged."""
        (name, call), network = self.layer, self.classifier.network
        heard: list[Tensor] = []

        def hear(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
            heard.append(output.detach().requires_grad_())
            return heard[-1].clone() if len(heard) == call + 1 else output  # the next layer may work in place

        with torch.enable_grad(), evaluating(network), network.get_submodule(name).register_forward_hook(hear):
            logits = self.classifier(images)
            (gradient,) = torch.autograd.grad(logits.gather(1, labels[:, None]).sum(), heard[call])
        maps = (gradient.float().mean((2, 3), keepdim=True) * heard[call].detach()).sum(1, keepdim=True).relu()
        maps = interpolate(maps, images.shape[2:], mode="bilinear")[:, 0]
        return maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-12), logits.detach()


def choices_by_importance(maps: Tensor, actions: Tensor, grid: tuple[int, int], ops: int) -> Tensor:
    """Counts [bins, ops] of `actions` [B, N]. The bins are the quarters of the batch's patches by mean importance."""
    bins = len(IMPORTANCE_BINS)
    importance, chosen = adaptive_avg_pool2d(maps, grid).flatten(), actions.flatten()
    quarter = importance.argsort(stable=True).argsort() * bins // len(importance)
    return torch.bincount((quarter * ops + chosen)[chosen >= 0], minlength=bins * ops).view(bins, ops)
