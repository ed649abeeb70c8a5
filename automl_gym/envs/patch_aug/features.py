"""What agents see: a feature vector for each patch, and one for its whole image."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from automl_gym.augment.grid import blocks
from automl_gym.models import build_model
from automl_gym.runs import seeded

from .classifier import IMAGENET_MEAN, IMAGENET_STD, Classifier, evaluating


class Observation(NamedTuple):
    patches: Tensor  # [B, N, D], row by row
    image: Tensor  # [B, D]

    def flat(self) -> Tensor:
        """[B * N, 2 D]: each patch's features, then its image's."""
        return torch.cat([self.patches, self.image[:, None].expand_as(self.patches)], 2).flatten(0, 1)


class LayerFeatures(nn.Module):
    """A layer of the classifier, pooled over each patch. `call` says which of the layer's calls in a pass."""

    def __init__(self, classifier: Classifier, grid: tuple[int, int], layer: str, call: int) -> None:
        super().__init__()
        self.classifier, self.grid, self.layer, self.call = classifier, grid, layer, call

    def forward(self, images: Tensor) -> Observation:
        with torch.no_grad(), evaluating(self.classifier.network), self.listening() as heard:
            self.classifier(images)
        return heard[self.call]

    @contextmanager
    def listening(self) -> Iterator[list[Any]]:
        """Takes the features from a pass that is made anyway. They are at index `call` of the list."""
        heard: list[Any] = []

        def hear(layer: nn.Module, inputs: Any, output: Tensor) -> None:
            heard.append(self._pool(output) if len(heard) == self.call else None)

        with self.classifier.network.get_submodule(self.layer).register_forward_hook(hear):
            yield heard

    def _pool(self, activations: Tensor) -> Observation:
        patches = adaptive_avg_pool2d(activations.detach().float(), self.grid).flatten(2).transpose(1, 2).contiguous()
        return Observation(patches, patches.mean(1))

    def describe(self) -> dict[str, Any]:
        return {"classifier": self.classifier.describe(), "grid": self.grid, "layer": self.layer, "call": self.call}


class CropFeatures(nn.Module):
    """A frozen network, which sees each patch cropped alone and then the whole image."""

    def __init__(self, classifier: Classifier, grid: tuple[int, int]) -> None:
        super().__init__()
        self.classifier, self.grid = classifier, grid

    @torch.no_grad()
    def forward(self, images: Tensor) -> Observation:
        batch, _, height, width = images.shape
        with evaluating(self.classifier.network):
            image = self._encode(images)
            patches = image.new_empty(batch, *self.grid, image.shape[1])
            for block in blocks(height, width, *self.grid, images.device):
                features = self._encode(block.cut(images))
                patches[:, block.rows[:, None], block.columns] = features.unflatten(0, (batch, len(block.rows), -1))
        return Observation(patches.flatten(1, 2), image)

    def _encode(self, images: Tensor) -> Tensor:
        features = self.classifier(images.expand(-1, len(self.classifier.mean), -1, -1))
        return features.flatten(2).mean(2) if features.ndim > 2 else features

    def describe(self) -> dict[str, Any]:
        thumbnail = isinstance(self.classifier.network, Thumbnail)
        return {"classifier": self.classifier.describe(), "grid": self.grid, "thumbnail": thumbnail}


class Thumbnail(nn.Module):
    """The cheap encoder: each channel's mean and spread in the four quarters of a crop."""

    def forward(self, crops: Tensor) -> Tensor:
        mean, square = adaptive_avg_pool2d(crops, 2), adaptive_avg_pool2d(crops.square(), 2)
        return torch.cat([mean, (square - mean.square()).clamp(min=0).sqrt()], 1).flatten(1)


Encoder = LayerFeatures | CropFeatures


def build_encoder(
    features: str | nn.Module, layer: str | None, target: Classifier, images: Tensor, grid: tuple[int, int]
) -> Encoder:
    """`images` is any batch of the right shape, on the right device."""
    if features == "target" and (found := find_layer(target, images, grid, layer)):
        return LayerFeatures(target, grid, *found)
    if layer is not None:
        raise ValueError('feature_layer names a layer of the classifier, so it needs features="target"')
    if features in ("target", "pixels"):
        network = Classifier(Thumbnail(), mean=target.mean, std=target.std)
    elif isinstance(features, nn.Module):
        network = Classifier(features, mean=target.mean, std=target.std, channels_last=False)
    else:
        recipe: dict[str, Any] = {"name": features, "classes": 0}
        try:
            backbone = build_model(**recipe, pretrained=True)
        except ValueError as error:
            raise ValueError(f"features must be target, pixels, a pretrained timm name or a module: {error}") from error
        network = Classifier(backbone, mean=IMAGENET_MEAN, std=IMAGENET_STD, recipe=recipe, autocasts=target.autocasts)
    return CropFeatures(network.to(images.device), grid)


def encoder_from_description(description: dict[str, Any], module: nn.Module | None) -> Encoder:
    """Without its weights."""
    module = Thumbnail() if description.get("thumbnail") else module
    classifier, (rows, columns) = Classifier.from_description(description["classifier"], module), description["grid"]
    if "layer" in description:
        return LayerFeatures(classifier, (rows, columns), description["layer"], description["call"])
    return CropFeatures(classifier, (rows, columns))


def find_layer(classifier: Classifier, images: Tensor, grid: tuple[int, int], name: str | None) -> Any:
    """(layer, call) of the last feature map that is at least as fine as the grid, or None."""
    layers = dict(classifier.network.named_modules())
    if name is not None and name not in layers:
        raise ValueError(f"feature_layer must be one of the model's named_modules(), got {name!r}")
    calls, found = dict.fromkeys(layers, 0), []
    height, width = images.shape[2:]

    def hear(layer: str, output: Any) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and len(output) == len(images):
            rows, columns = output.shape[2:]
            # A map keeps the image's proportions, which tells it from channels-last tokens.
            fits = grid[0] <= rows <= height and grid[1] <= columns <= width
            if fits and abs(rows * width - columns * height) <= 2 * max(height, width):
                found.append((layer, calls[layer]))
        calls[layer] += 1

    with torch.no_grad(), evaluating(classifier.network), seeded(0, images.device), ExitStack() as hooks:
        for layer in layers if name is None else [name]:
            hooks.enter_context(layers[layer].register_forward_hook(lambda _, __, out, layer=layer: hear(layer, out)))
        classifier(images)
    if name is not None and not found:
        raise ValueError(f"feature_layer {name!r} gives no [B, C, h, w] map as fine as the {grid[0]}×{grid[1]} grid")
    return found[-1] if found else None
