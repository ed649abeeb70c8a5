"""The reward for augmentations that help on pictures which the classifier does not train on."""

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
    It looks at up to `pictures` of the held-out ones each time.
    """

    def __init__(self, pictures: int = 128) -> None:
        self.pictures = pictures

    def setup(self, env: Any) -> None:
        if env.held_out is None:
            raise ValueError(
                'reward "held-out" needs held-out pictures: pass held_out, use a folder that has train/, val/ and '
                "test/, or set withhold to borrow some training pictures for the first part of the run"
            )
        self.held_out, self.model, self.optimizer = env.held_out, env.model, env.target.optimizer
        self.step = STEP if env.classifier.autocasts else FLOAT32_STEP

    def __call__(self, feedback: Feedback) -> Tensor:
        moved = self._moved_weights(feedback)

        def gain(images: Tensor, labels: Tensor, loss: Tensor) -> Tensor:
            return loss - feedback.loss(feedback.classify(images, weights=moved), labels)

        clean = gain(feedback.images, feedback.labels, feedback.clean_loss)
        augmented = gain(feedback.augmented_images, feedback.augmented_labels, feedback.augmented_loss)
        return torch.where(feedback.touched, (augmented - clean) * (STEP / self.step), 0.0)

    def _moved_weights(self, feedback: Feedback) -> dict[str, Tensor]:
        weights = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        if muon := isinstance(self.optimizer, Muon):  # whose steps are nearly all in the filters
            filters = set(self.optimizer.filters)
            weights = {name: weight for name, weight in weights.items() if weight in filters}
        directions = self._gradient(feedback, weights)
        with torch.no_grad():
            if muon:
                pairs = zip(weights.values(), map(orthogonalised_filters, directions), strict=True)
                directions = [each * (weight.norm() / each.norm().clamp(min=1e-12)) for weight, each in pairs]
            norm = torch.nn.utils.get_total_norm
            rate = self.step * norm(weights.values()) / norm(directions).clamp(min=1e-12)
            return {
                name: weight - rate * each for (name, weight), each in zip(weights.items(), directions, strict=True)
            }

    def _gradient(self, feedback: Feedback, weights: dict[str, Tensor]) -> list[Tensor]:
        rows = np.random.default_rng(feedback.seed).permutation(len(self.held_out))[: self.pictures]
        labels = one_hot(self.held_out.labels[rows], feedback.labels.shape[1]).float()
        with torch.enable_grad():
            logits = feedback.classify(self.held_out.take(rows), mode="eval", weights=weights)
            loss = feedback.loss(logits, labels).mean()
            return list(torch.autograd.grad(loss, list(weights.values()), materialize_grads=True))
