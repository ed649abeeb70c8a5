"""Muon (Jordan et al., 2024) and Adam over one flat buffer, since in a small network launches cost more than sums.

torch's own Muon takes only matrices, one at a time, and keeps no float32 copy of bfloat16 weights.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from automl_gym.models.muon import orthogonalise
from automl_gym.sr.network import Network

MOMENTUM = 0.9
VARIANCE_DECAY = 0.999
EPSILON = 1e-8
STEADY_DEPTH = 8  # layers in series that Muon's full rate suits


def adam_correction(step: int) -> float:
    """The factor on the rate that makes up for both averages having started at 0."""
    return math.sqrt(1 - VARIANCE_DECAY ** (step + 1)) / (1 - MOMENTUM ** (step + 1))


class FlatOptimiser:
    """Takes over a network's weights: they become channels-last views of one buffer of `dtype` on `device`."""

    def __init__(self, network: Network, *, muon: bool, decay: float, device: torch.device, dtype: torch.dtype):
        matrices = [p for p in network.parameters() if muon and p.ndim == 4 and len(p) > 1]
        self.parameters = matrices + [p for p in network.parameters() if not any(p is m for m in matrices)]
        self._split, self._decay = sum(p.numel() for p in matrices), decay
        if muon:
            buckets, unpack = _pack(matrices, one_bucket=device.type != "cpu")
            self._buckets, self._unpack = [bucket.to(device) for bucket in buckets], unpack.to(device)
            self._gains = _gains(network, matrices).to(device)
        self.weights = _flatten([p.detach() for p in self.parameters]).to(device)
        self.momentum = torch.zeros_like(self.weights)
        self.variance = torch.zeros_like(self.weights[self._split :])
        self._working = self.weights.to(dtype, copy=True)
        for parameter, view in zip(self.parameters, self.unflatten(self._working), strict=True):
            torch.utils.swap_tensors(parameter, nn.Parameter(view))

    def step(self, gradients: Sequence[Tensor], rates: Tensor) -> None:
        """`gradients` match `parameters`. `rates` is Adam's, already corrected, and Muon's."""
        split, gradient = self._split, _flatten(gradients).float()
        self.momentum.lerp_(gradient, 1 - MOMENTUM)
        self.variance.lerp_(gradient[split:].square(), 1 - VARIANCE_DECAY)
        self.weights[split:].addcdiv_(self.momentum[split:] * rates[0], self.variance.sqrt().add_(EPSILON), value=-1)
        if split:
            ahead = nn.functional.pad(gradient[:split].lerp(self.momentum[:split], MOMENTUM), (0, 1))
            update = torch.cat([orthogonalise(ahead.take(bucket)).flatten() for bucket in self._buckets])
            update = update.take(self._unpack).add_(self.weights[:split], alpha=self._decay).mul_(self._gains)
            self.weights[:split].addcmul_(update, rates[1], value=-1)
        self.publish()

    def publish(self) -> None:
        """Gives the network the current float32 weights."""
        self._working.copy_(self.weights)

    def unflatten(self, flat: Tensor) -> list[Tensor]:
        """Views of a flat buffer, shaped like `parameters`."""
        parts = flat.split([p.numel() for p in self.parameters])
        return [
            part.view(len(p), *p.shape[2:], -1).permute(0, 3, 1, 2) if p.ndim == 4 else part
            for p, part in zip(self.parameters, parts, strict=True)
        ]


def _flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([(t.permute(0, 2, 3, 1) if t.ndim == 4 else t).reshape(-1) for t in tensors])


def _gains(network: Network, matrices: Sequence[Tensor]) -> Tensor:
    """Each weight's share of Muon's rate. Changes to layers in series add up, so a deep trunk takes smaller steps."""
    trunk = network.trunk
    calm = min(1.0, STEADY_DEPTH / len(trunk))
    gains = [math.sqrt(max(1, len(p) / p[0].numel())) * (calm if any(p is t for t in trunk) else 1) for p in matrices]
    return torch.tensor(gains).repeat_interleave(torch.tensor([p.numel() for p in matrices]))


def _pack(matrices: Sequence[Tensor], one_bucket: bool) -> tuple[list[Tensor], Tensor]:
    """Indices that gather the flat weights into batches of wide matrices, and those that bring the batches back.

    A CPU gets a batch per shape. A GPU gets a single one, padded with the index just past the last weight.
    """
    sizes = [p.numel() for p in matrices]
    total, groups = sum(sizes), defaultdict(list)
    for matrix, places in zip(matrices, torch.arange(total).split(sizes), strict=True):
        places = places.view(len(matrix), -1)
        places = places.T if len(places) > places.shape[1] else places
        groups[None if one_bucket else places.shape].append(places)
    buckets = []
    for group in groups.values():
        bucket = torch.full((len(group), max(len(p) for p in group), max(p.shape[1] for p in group)), total)
        for slot, places in zip(bucket, group, strict=True):
            slot[: len(places), : places.shape[1]] = places
        buckets.append(bucket)
    packed = torch.cat([bucket.flatten() for bucket in buckets])
    return buckets, torch.empty(total + 1, dtype=torch.int64).scatter_(0, packed, torch.arange(len(packed)))[:total]
