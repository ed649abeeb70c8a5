"""A network together with the way that it is fed: preparation, standardisation, memory format and precision."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from automl_gym.data import Preparation
from automl_gym.data.reading import refuse_broken
from automl_gym.models import FeatureMap, build_model, find_feature_map
from automl_gym.runs import seeded

from .classifier_file import load_classifier, save_classifier
from .prediction import Prediction, predict_pictures

FLOAT_OVERSHOOT = 0.25  # bicubic scaling leaves floats a little outside 0 to 1; standardising leaves them far outside


class Classifier(nn.Module):
    """From images [B, C, H, W], uint8 or floats from 0 to 1, to float32 logits [B, classes].

    `preparation` is how training's pictures were brought to one size. Images of any other size get the same.
    `recipe` holds `build_model`'s arguments where the network has a name, so that it can be built again.
    `input_size` is the (H, W) to which images are then scaled, for a network that takes only some sizes.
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
        preparation: Preparation | None = None,
        recipe: dict[str, Any] | None = None,
        input_size: Sequence[int] | None = None,
        any_width: bool = False,
        autocasts: bool = False,
        channels_last: bool = True,
    ) -> None:
        super().__init__()
        self.network = network
        self.mean, self.std, self.classes, self.recipe = list(mean), list(std), list(classes), recipe
        self.preparation, self.input_size = preparation, input_size and tuple(input_size)
        self.any_width = any_width  # for a stored classifier of which only the pictures' height is known
        self.autocasts, self.channels_last = autocasts, channels_last
        spread = torch.tensor(self.std).clamp(min=1 / 255).view(-1, 1, 1)  # a flat channel has none
        self.register_buffer("scale", 1 / (255 * spread), persistent=False)
        self.register_buffer("shift", -torch.tensor(self.mean).view(-1, 1, 1) / spread, persistent=False)

    def forward(self, images: Tensor, *, in_training: bool = False) -> Tensor:
        """In float32, so that a score is the same on any hardware.

        `in_training` is for the environment's own passes, which give levels from 0 to 255 in any dtype. Those are
        not checked, and run in the training's precision.
        """
        levels = images if in_training else self._fitted(as_levels(images))
        with self._precision(levels.device.type, self.autocasts and in_training):
            logits = self.network(self.standardise(levels))
        if not isinstance(logits, Tensor):
            raise TypeError(
                f"model must return one tensor of logits, got {type(logits).__name__}: wrap it to pick them"
            )
        return logits.float()

    def predict(self, pictures: Any) -> list[Prediction]:
        """The `file`, `label` and `confidence` of each picture, prepared as those that the run was scored on.

        `pictures` is a file, a folder, a PIL image, a uint8 array [h, w] or [h, w, C], or a list of any of these.
        """
        predictions = list(self.predict_each(pictures))
        refuse_broken([each.problem for each in predictions if each.problem])
        return predictions

    def predict_each(self, pictures: Any) -> Iterator[Prediction]:
        """`predict`, a picture at a time. A file that cannot be read has a `problem` in place of its label."""
        if self.preparation is None:
            raise ValueError("this classifier does not know the size of its pictures: set its `preparation`")
        return predict_pictures(self._probabilities, pictures, self.preparation, self.classes, self.scale.device)

    def _probabilities(self, images: Tensor) -> Tensor:
        with torch.no_grad(), evaluating(self.network):
            return self(images)[:, : len(self.classes)].softmax(1)

    def _fitted(self, levels: Tensor) -> Tensor:
        if self.preparation is None:
            return levels
        compared = 2 if self.any_width else 3
        if levels.shape[1:][:compared] == self.preparation.shape[:compared]:
            return levels
        if levels.shape[1] not in (1, 3):
            raise ValueError(f"images must be [B, C, H, W] with 1 or 3 channels, got {list(levels.shape)}")
        pictures = levels.round().clamp(0, 255).byte().permute(0, 2, 3, 1).numpy(force=True)
        prepared = np.stack([self.preparation.prepare(picture) for picture in pictures])
        return torch.from_numpy(prepared).to(levels.device).permute(0, 3, 1, 2)

    @staticmethod
    def _precision(device: str, bfloat16: bool) -> AbstractContextManager[Any]:
        """Whatever the caller's is. Inside a caller's autocast, cached weights would outlive the optimiser's steps."""
        if not torch.amp.is_autocast_available(device):
            return nullcontext()
        return torch.autocast(device, torch.bfloat16, enabled=bfloat16, cache_enabled=False)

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
        names = ("mean", "std", "classes", "recipe", "input_size", "any_width", "channels_last")
        preparation = self.preparation and self.preparation.to_json()
        return {name: getattr(self, name) for name in names} | {"preparation": preparation}

    @classmethod
    def from_description(cls, description: dict[str, Any], module: nn.Module | None = None) -> Self:
        """Without its weights. `module` stands in for a network that has no name."""
        if module is None and description["recipe"] is None:
            raise ValueError("this file holds the weights of a module of your own: pass one of its class as `module`")
        if module is None:
            module = build_model(**description["recipe"]).to(memory_format=torch.channels_last)
        options = dict(description)
        stored = options.pop("preparation", None)
        return cls(module, preparation=stored and Preparation.from_json(stored), **options)

    def save(self, path: str | Path) -> None:
        """As safetensors, under the network's own parameter names."""
        save_classifier(path, self.network.state_dict(), self.describe())

    @classmethod
    def load(cls, path: str | Path, module: nn.Module | None = None) -> Self:
        """From its file, or the folder of an `augment` run. On the CPU, in eval mode."""
        weights, description = load_classifier(path)
        classifier = cls.from_description(description, module)
        try:
            classifier.network.load_state_dict(weights)
        except RuntimeError as error:
            raise ValueError(f"the weights in {path} are not those of this network: {error}") from error
        return classifier.eval()


def as_levels(images: Tensor) -> Tensor:
    """From 0 to 255."""
    if not isinstance(images, Tensor) or images.ndim != 4:
        got = list(images.shape) if isinstance(images, Tensor) else type(images).__name__
        raise ValueError(
            f"images must be a tensor [B, C, H, W], got {got}. `predict` takes files, PIL images and arrays"
        )
    if images.dtype == torch.uint8:
        return images
    if not images.is_floating_point():
        raise ValueError(f"images must be uint8, or floats from 0 to 1, got {images.dtype}")
    if not ((images >= -FLOAT_OVERSHOOT) & (images <= 1 + FLOAT_OVERSHOOT)).all():
        raise ValueError(
            f"float images must run from 0 to 1, got {images.min():.3g} to {images.max():.3g}. "
            "The classifier standardises them itself"
        )
    return images.float() * 255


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
