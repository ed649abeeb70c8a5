"""The reward for augmentations that help on pictures which the classifier does not train on."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from automl_gym.models.muon import Muon, orthogonalised_filters

from .feedback import Feedback

STEP = 0.02  # of the weights' norm: the size of step for which the reward is given
FLOAT32_STEP = 1e-3  # that is really taken where rounding allows, since a shorter one is nearer to first order


class HeldOutReward:
    """How much more a step on the augmented image would lower the held-out loss than a step on the clean one.

    To first order, a step on an image lowers the held-out loss by as much as a step on the held-out pictures lowers
    that image's loss. So one step, taken on a copy of the weights, gives the reward of every image in the batch.
    It looks at a batch of the held-out pictures each time.

    That says what helps now, and falls to 0 once the help has worked. `level` adds that share of how far the held-out
    loss is under a guess's, for every team alike, so that a run's mean reward also says how good its policy was.
    """

    def __init__(self, *, level: float = 0.0) -> None:
        self.level = level

    def setup(self, env: Any) -> None:
        if env.held_out is None:
            raise ValueError(
                'reward "held-out" needs held-out pictures: pass held_out, use a folder that has train/, val/ and '
                "test/, or set withhold to borrow some training pictures for the first part of the run"
            )
        self.held_out, self.muon = env.held_out, isinstance(env.target.optimizer, Muon)
        stepped = set(env.target.optimizer.filters if self.muon else env.model.parameters())  # nearly all Muon's step
        self.weights = {name: each for name, each in env.model.named_parameters() if each in stepped}
        self.step = STEP if env.classifier.autocasts else FLOAT32_STEP

    def __call__(self, feedback: Feedback) -> Tensor:
        moved, held_out_loss = self._moved_weights(feedback)

        def gain(images: Tensor, labels: Tensor, loss: Tensor) -> Tensor:
            return loss - feedback.loss(feedback.classify(images, weights=moved), labels)

        clean = gain(feedback.images, feedback.labels, feedback.clean_loss)
        augmented = gain(feedback.augmented_images, feedback.augmented_labels, feedback.augmented_loss)
        standing = self.level * (math.log(feedback.labels.shape[1]) - held_out_loss)
        return torch.where(feedback.touched, (augmented - clean) * (STEP / self.step), 0.0) + standing

    def _moved_weights(self, feedback: Feedback) -> tuple[dict[str, Tensor], Tensor]:
        weights = {name: weight for name, weight in self.weights.items() if weight.requires_grad}
        loss, directions = self._gradient(feedback, weights)
        with torch.no_grad():
            if self.muon:
                pairs = zip(weights.values(), orthogonalised_filters(directions), strict=True)
                directions = [each * (weight.norm() / each.norm().clamp(min=1e-12)) for weight, each in pairs]
            norm = torch.nn.utils.get_total_norm
            rate = self.step * norm(weights.values()) / norm(directions).clamp(min=1e-12)
            return {
                name: weight - rate * each for (name, weight), each in zip(weights.items(), directions, strict=True)
            }, loss

    def _gradient(self, feedback: Feedback, weights: dict[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
        rows = np.random.default_rng(feedback.seed).permutation(len(self.held_out))[: len(feedback.images)]
        labels = one_hot(self.held_out.labels[rows], feedback.labels.shape[1]).float()
        with torch.enable_grad():
            logits = feedback.classify(self.held_out.take(rows), mode="eval", weights=weights)
            loss = feedback.loss(logits, labels).mean()
            return loss.detach(), list(torch.autograd.grad(loss, list(weights.values()), materialize_grads=True))
