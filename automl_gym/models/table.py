"""Networks by name: the package's own, then any of timm's."""

import difflib
import pkgutil
from collections.abc import Sequence
from typing import Any

from torch import nn

from automl_gym.runs import seeded

# Name -> ("module:class" in this package, its options). Each class also takes `classes` and `channels`.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "small": ("small:SmallNet", {}),
    "wrn-40-2": ("wide_resnet:WideResNet", {"depth": 40, "widening": 2}),
    "wrn-28-10": ("wide_resnet:WideResNet", {"depth": 28, "widening": 10}),
    "shake-26-2x32d": ("shake_shake:ShakeShake", {"depth": 26, "width": 32}),
    "shake-26-2x96d": ("shake_shake:ShakeShake", {"depth": 26, "width": 96}),
    "shake-26-2x112d": ("shake_shake:ShakeShake", {"depth": 26, "width": 112}),
    "pyramidnet-110": ("pyramidnet:PyramidNet", {"depth": 110, "alpha": 270, "bottleneck": False}),
    "pyramidnet-272": ("pyramidnet:PyramidNet", {"depth": 272, "alpha": 200}),
}


def build_model(
    name: str = "small",
    *,
    classes: int,
    channels: int = 3,
    image_size: int | Sequence[int] = 32,
    pretrained: bool = False,
    seed: int = 0,
) -> nn.Module:
    """A network from standardised images `[B, channels, H, W]` to logits `[B, classes]`.

    `image_size` is a side, or (H, W).
    `name` is a key of `MODELS` or a timm name, such as `resnet50`. Only timm's have `pretrained` weights, which it
    downloads once. `seed` decides every weight that is not pretrained. With `classes=0` a timm model has no head
    and gives its pooled features.
    """
    height, width = image_size if isinstance(image_size, Sequence) else (image_size, image_size)
    for argument, value in {"classes": classes, "channels": channels, "image_size": min(height, width)}.items():
        if value < 1 and not (argument == "classes" and value == 0 and name not in MODELS):
            raise ValueError(f"{argument} must be at least 1, got {value}")
    with seeded(seed):
        if name not in MODELS:
            return timm_model(name, classes, channels, (height, width), pretrained)
        if pretrained:
            raise ValueError(f"model {name!r} has no pretrained weights. Use a timm name, such as 'resnet18'")
        location, options = MODELS[name]
        if name == "small":  # the only one whose depth follows the size of its input
            options = {"image_size": min(height, width)}
        return pkgutil.resolve_name(f"{__package__}.{location}")(classes=classes, channels=channels, **options)


def timm_config(name: str) -> Any:
    """What timm knows of a model's published weights, or None."""
    import timm

    name = name.removeprefix("timm/")
    if not timm.is_model(name):
        close = difflib.get_close_matches(name.lower(), [*MODELS, *timm.list_models()], n=1)
        hint = f". Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"model must be one of {', '.join(MODELS)} or a timm name, got {name!r}{hint}")
    try:
        return timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:  # the part after the dot names no weights
        raise ValueError(f"model {name!r}: {error}") from error


def timm_model(name: str, classes: int, channels: int, image_size: tuple[int, int], pretrained: bool) -> nn.Module:
    import timm

    name, recipe = name.removeprefix("timm/"), timm_config(name)
    if pretrained and not (recipe and recipe.has_weights):
        raise ValueError(f"timm has no pretrained weights for model {name!r}")
    # Transformers are built for one size of image; convolutional networks refuse to be told one.
    side_or_sides = image_size[0] if image_size[0] == image_size[1] else image_size
    size: dict[str, Any] = {"img_size": side_or_sides} if recipe and recipe.fixed_input_size else {}
    return timm.create_model(name, pretrained=pretrained, num_classes=classes, in_chans=channels, **size)
