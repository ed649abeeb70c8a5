"""Muon (Jordan et al., 2024) for convolutional classifiers. torch's own takes only matrices, and not filters."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from automl_gym.runs import gains_from_bfloat16

FULL_RATE, MOMENTUM = 0.24, 0.6
SGD_SHARE = 0.1 / FULL_RATE  # of Muon's rate, for the parameters that are not filters


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Brings the singular values of `[n, rows, columns]` near 1 by Newton-Schulz steps. Padding with 0 is harmless."""
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp_min(1e-20)
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def orthogonalised_filters(filters: Sequence[Tensor]) -> list[Tensor]:
    """`orthogonalise` for convolutions' [outputs, inputs, h, w], each taken as one row for each output.

    Those of one shape are done together, since on a GPU starting the work costs more than doing it.
    """
    results, by_shape = list(filters), defaultdict(list)
    for place, each in enumerate(filters):
        by_shape[each.shape].append(place)
    for places in by_shape.values():
        rows = torch.stack([filters[place].permute(0, 2, 3, 1) for place in places])
        matrices = rows.flatten(2).to(torch.bfloat16 if gains_from_bfloat16(rows.device) else rows.dtype)
        tall = matrices.shape[1] > matrices.shape[2]  # the steps cost the square of the rows
        matrices = orthogonalise(matrices.mT, steps=3).mT if tall else orthogonalise(matrices, steps=3)
        for place, each in zip(places, matrices.to(rows.dtype).reshape(rows.shape).movedim(4, 2), strict=True):
            results[place] = each
    return results


class Muon(torch.optim.SGD):
    """Orthogonalised steps on the convolutions' filters, and SGD with Nesterov momentum on all other parameters.

    Each tensor of filters is held at its first norm, as in cifar10-airbench. Under BatchNorm that norm changes no
    output, so `lr` is simply the size of a step relative to the filters, and they need no weight decay.
    """

    def __init__(self, model: nn.Module, lr: float = FULL_RATE, weight_decay: float = 5e-4) -> None:
        filters = dict.fromkeys(layer.weight for layer in model.modules() if isinstance(layer, nn.Conv2d))
        groups: list[dict[str, Any]] = [
            {"params": list(filters), "momentum": 0, "nesterov": False, "weight_decay": 0},
            {"params": [p for p in model.parameters() if p not in filters], "lr": lr * SGD_SHARE},
        ]
        super().__init__(groups, lr, momentum=0.9, weight_decay=weight_decay, nesterov=True, foreach=True)

    @property
    def filters(self) -> list[Tensor]:
        return self.param_groups[0]["params"]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        if weights := [weight for weight in self.filters if weight.grad is not None]:
            for weight, direction in zip(weights, self._directions(weights), strict=True):
                weight.grad = direction
        super().step()

    def _directions(self, weights: list[Any]) -> list[Tensor]:
        norms = torch.stack(torch._foreach_norm(weights))
        for place, weight in enumerate(weights):
            if not self.state[weight]:  # filters that start at 0 are given the norm that torch's own start with
                first = torch.where(norms[place] > 0, norms[place], math.sqrt(len(weight) / 3))
                self.state[weight] = {"norm": first, "velocity": torch.zeros_like(weight)}
        held, velocities = ([self.state[weight][name] for weight in weights] for name in ("norm", "velocity"))
        gradients = [weight.grad for weight in weights]
        torch._foreach_mul_(weights, (torch.stack(held) / norms.clamp(min=1e-12)).unbind())
        torch._foreach_mul_(velocities, MOMENTUM)
        torch._foreach_add_(velocities, gradients)
        directions = orthogonalised_filters(torch._foreach_add(gradients, velocities, alpha=MOMENTUM))
        torch._foreach_mul_(directions, torch._foreach_div(held, [math.sqrt(len(weight)) for weight in weights]))
        return directions
