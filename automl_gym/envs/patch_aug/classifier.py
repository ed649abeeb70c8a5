"""A network together with the way that it is fed: standardisation, memory format and precision."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from automl_gym.models import FeatureMap, build_model, find_feature_map
from automl_gym.runs import load_tensors, save_tensors, seeded

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Classifier(nn.Module):
    """From uint8 images [B, C, H, W] to float32 logits [B, classes].

    `recipe` holds `build_model`'s arguments where the network has a name, so that it can be built again.
    `input_size` is the (H, W) to which images are scaled for a network that cannot take them as they are.
    """

    scale: Tensor
    shift: Tensor

    def __init__(
        self,
        network: nn.Module,
        *,
        mean: Sequence[float],
        std: Sequence[float],
        classes: Sequence[str] = (),
        recipe: dict[str, Any] | None = None,
        input_size: Sequence[int] | None = None,
        autocasts: bool = False,
        channels_last: bool = True,
    ) -> None:
        super().__init__()
        self.network = network
        self.mean, self.std, self.classes, self.recipe = list(mean), list(std), list(classes), recipe
        self.input_size = input_size and tuple(input_size)
        self.autocasts, self.channels_last = autocasts, channels_last
        spread = torch.tensor(self.std).clamp(min=1 / 255).view(-1, 1, 1)  # a flat channel has none
        self.register_buffer("scale", 1 / (255 * spread), persistent=False)
        self.register_buffer("shift", -torch.tensor(self.mean).view(-1, 1, 1) / spread, persistent=False)

    def forward(self, images: Tensor, *, in_training: bool = False) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16) if self.autocasts else nullcontext():
            logits = self.network(self.standardise(images))
        if not isinstance(logits, Tensor):
            raise TypeError(
                f"model must return one tensor of logits, got {type(logits).__name__}: wrap it to pick them"
            )
        return logits.float()

    def standardise(self, images: Tensor) -> Tensor:
        if self.input_size and images.shape[2:] != self.input_size:
            images = nn.functional.interpolate(images.float(), self.input_size, mode="bilinear")
        if not self.channels_last:
            return torch.addcmul(self.shift, images.contiguous().float(), self.scale)
        # Along whole rows: broadcasting over three interleaved channels is not vectorised.
        batch, channels, height, width = images.shape
        rows = images.permute(0, 2, 3, 1).reshape(batch, height, width * channels).float()
        shift, scale = self.shift.flatten().repeat(width), self.scale.flatten().repeat(width)
        # A converted copy is ours to overwrite, and on large images a second one costs more than the arithmetic.
        rows = torch.addcmul(shift, rows, scale, out=None if images.is_floating_point() else rows)
        return rows.view(batch, height, width, channels).permute(0, 3, 1, 2)

    def find_feature_map(self, images: Tensor, grid: tuple[int, int], layer: str | None = None) -> FeatureMap | None:
        """The network's last map that is at least as fine as `grid`. `images` is any batch of the right shape."""
        with torch.no_grad(), evaluating(self.network), seeded(0, images.device):
            return find_feature_map(self.network, self.standardise(images), grid, layer)

    def describe(self) -> dict[str, Any]:
        names = ("mean", "std", "classes", "recipe", "input_size", "channels_last")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_description(cls, description: dict[str, Any], module: nn.Module | None = None) -> Self:
        """Without its weights. `module` stands in for a network that has no name."""
        if module is None and description["recipe"] is None:
            raise ValueError("this file holds the weights of a module of your own: pass one of its class as `module`")
        return cls(build_model(**description["recipe"]) if module is None else module, **description)

    def save(self, path: str | Path) -> None:
        """As safetensors, under the network's own parameter names."""
        save_tensors(path, self.network.state_dict(), self.describe(), kind="classifier")

    @classmethod
    def load(cls, path: str | Path, module: nn.Module | None = None) -> Self:
        """On the CPU, in eval mode."""
        weights, description = load_tensors(path, kind="classifier")
        classifier = cls.from_description(description, module)
        classifier.network.load_state_dict(weights)
        return classifier.eval()


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Eval mode, after which each layer has its own mode back: the caller may have frozen some."""
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for layer, training in modes:
            layer.training = training


@contextmanager
def keeping_buffers(module: nn.Module) -> Iterator[None]:
    """Discards what a pass in train mode does to BatchNorm's statistics and any other buffer."""
    by_type: dict[torch.dtype, list[Tensor]] = {}
    for buffer in module.buffers():
        by_type.setdefault(buffer.dtype, []).append(buffer)
    # One call for each type: a deep network has hundreds of buffers, and each copy would be a launch on a GPU.
    saved = [(buffers, torch.cat([buffer.flatten() for buffer in buffers])) for buffers in by_type.values()]
    try:
        yield
    finally:
        for buffers, flat in saved:
            parts = flat.split([buffer.numel() for buffer in buffers])
            torch._foreach_copy_(buffers, [part.view_as(buffer) for part, buffer in zip(parts, buffers, strict=True)])
