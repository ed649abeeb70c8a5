"""Grad-CAM (Selvaraju et al., 2017): where in an image a classifier finds its evidence."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, interpolate

from automl_gym.envs.patch_aug.classifier import Classifier, evaluating

IMPORTANCE_BINS = ("Not important", "Normal", "Important", "Very important")


class GradCam:
    """On the classifier's last feature map, found by running `images`. `layer` is None where it has none."""

    def __init__(self, classifier: Classifier, images: Tensor) -> None:
        self.classifier = classifier
        self.layer = classifier.find_feature_map(images, (2, 2))

    def __call__(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Maps [B, H, W], each from 0 to 1, for the classes `labels` [B]; and the logits. The network is unchanged."""
        assert self.layer is not None
        network = self.classifier.network
        outputs: list[Tensor] = []

        def detach(output: Tensor) -> Tensor:
            outputs.append(output.detach().requires_grad_())
            return outputs[0].clone()  # the next layer may work in place

        with torch.enable_grad(), evaluating(network), self.layer.hooked(network, detach):
            logits = self.classifier(images, in_training=True)
            (gradient,) = torch.autograd.grad(logits.gather(1, labels[:, None]).sum(), outputs)
        weights = self.layer.read(gradient).float().mean((2, 3), keepdim=True)
        maps = (weights * self.layer.read(outputs[0].detach())).sum(1, keepdim=True).relu()
        maps = interpolate(maps, images.shape[2:], mode="bilinear")[:, 0]
        return maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-12), logits.detach()


def choices_by_importance(maps: Tensor, actions: Tensor, grid: tuple[int, int], ops: int) -> Tensor:
    """Counts [bins, ops] of `actions` [B, N]. The bins are the quarters of the batch's patches by mean importance."""
    bins = len(IMPORTANCE_BINS)
    importance, chosen = adaptive_avg_pool2d(maps, grid).flatten(), actions.flatten()
    quarter = importance.argsort(stable=True).argsort() * bins // len(importance)
    return torch.bincount((quarter * ops + chosen)[chosen >= 0], minlength=bins * ops).view(bins, ops)
