"""Running a network without a trace, on stand-ins for its buffers and weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn


class StandIns:
    """Does what `torch.func.functional_call` does, but for a whole block, and finds the tensors' places only once.

    On a small network that search takes as long as the pass.
    """

    def __init__(self, network: nn.Module) -> None:
        self.layers = list(network.modules())
        self.weights = dict(network.named_parameters())
        names = {weight: name for name, weight in self.weights.items()}
        self._buffer_places = [(layer, key) for layer in self.layers for key, _ in layer.named_buffers(recurse=False)]
        self._weight_places = [
            (layer, key, names[weight])
            for layer in self.layers
            for key, weight in layer.named_parameters(recurse=False)
        ]

    def buffers(self) -> list[Tensor]:
        """BatchNorm's statistics and any others."""
        return [layer._buffers[key] for layer, key in self._buffer_places]  # type: ignore[misc]

    def copies_of_buffers(self) -> list[Tensor]:
        return [buffer.clone() for buffer in self.buffers()]

    @contextmanager
    def using(self, buffers: list[Tensor], weights: Mapping[str, Tensor]) -> Iterator[None]:
        """Inside, the network has `buffers` in place of its own, and `weights` in place of those of their names."""
        if unknown := weights.keys() - self.weights.keys():
            raise ValueError(f"weights must be among the model's named_parameters(), got {min(unknown)!r}")
        swaps: list[tuple[dict[str, Any], str, Tensor]] = [
            *((layer._buffers, key, each) for (layer, key), each in zip(self._buffer_places, buffers, strict=True)),
            *((layer._parameters, key, weights[name]) for layer, key, name in self._weight_places if name in weights),
        ]
        originals = [place[key] for place, key, _ in swaps]
        for place, key, stand_in in swaps:
            place[key] = stand_in
        try:
            yield
        finally:
            for (place, key, _), original in zip(swaps, originals, strict=True):
                place[key] = original
