"""Muon (Jordan et al., 2024) for convolutional classifiers. torch's own takes only matrices, and not filters."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from automl_gym.runs import gains_from_bfloat16

MOMENTUM = 0.6
SGD_SHARE = 0.1 / 0.24  # of Muon's rate, for the parameters that are not filters


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Brings the singular values of `[n, rows, columns]` near 1 by Newton-Schulz steps. Padding with 0 is harmless."""
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp_min(1e-20)
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def orthogonalised_filters(filters: Tensor) -> Tensor:
    """`orthogonalise` for a convolution's [outputs, inputs, h, w], taken as one row for each output."""
    rows = filters.permute(0, 2, 3, 1)
    matrix = rows.reshape(1, len(rows), -1).to(torch.bfloat16 if gains_from_bfloat16(rows.device) else rows.dtype)
    tall = matrix.shape[1] > matrix.shape[2]  # the steps cost the square of the rows
    matrix = orthogonalise(matrix.mT, steps=3).mT if tall else orthogonalise(matrix, steps=3)
    return matrix.reshape(rows.shape).permute(0, 3, 1, 2).to(filters.dtype)


class Muon(torch.optim.SGD):
    """Orthogonalised steps on the convolutions' filters, and SGD with Nesterov momentum on all other parameters.

    Each tensor of filters is held at its first norm, as in cifar10-airbench. Under BatchNorm that norm changes no
    output, so `lr` is simply the size of a step relative to the filters, and they need no weight decay.
    """

    def __init__(self, model: nn.Module, lr: float = 0.24, weight_decay: float = 5e-4) -> None:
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
        for weight in self.filters:
            if weight.grad is not None:
                weight.grad = self._direction(weight, weight.grad)
        super().step()

    def _direction(self, weight: Tensor, gradient: Tensor) -> Tensor:
        state, norm = self.state[weight], weight.norm()
        if not state:  # filters that start at 0 are given the norm that torch's own start with
            state["norm"] = torch.where(norm > 0, norm, math.sqrt(len(weight) / 3))
            state["velocity"] = torch.zeros_like(weight)
        weight.mul_(state["norm"] / norm.clamp(min=1e-12))
        ahead = gradient.add(state["velocity"].mul_(MOMENTUM).add_(gradient), alpha=MOMENTUM)
        return orthogonalised_filters(ahead).mul_(state["norm"] / math.sqrt(len(weight)))
