"""PatchAugEnv's options that are plain values. The command line is derived from them."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args, get_origin, get_type_hints


@dataclass(frozen=True, kw_only=True)
class EnvSettings:
    grid: int | tuple[int, int] = 2
    """Patches along each side of an image, from 1 to 32, or its rows and columns."""
    batch_size: int = 128
    """Images in a step."""
    epochs: int = 100
    """Passes over the training images."""
    per_class: int | None = None
    """Keep only the first training images of each class, by file name."""
    image_size: int | None = None
    """The side that pictures are scaled and cropped to. By default a size that they share is kept."""
    validation: bool = False
    """Score on training images that are not trained on, in place of the test set: for choosing settings."""

    reward: str = "learnable"
    """learnable (images that are half understood), paper (Eq. 1), adversarial, excess, or module:function."""
    reward_mode: Literal["train", "eval"] = "train"
    """The classifier's mode for both losses. In eval nothing leaks between images, for one more forward pass."""
    credit: Literal["team", "patch"] = "team"
    """Pay every patch its image's reward, or its own first-order share of it, which lets large grids learn."""
    episode_length: int = 1
    """Mini-batches in an episode."""
    features: str = "target"
    """What agents see: target (the classifier's own activations), pixels (thumbnails), or a timm name (resnet18)."""
    feature_layer: str | None = None
    """The classifier's layer for target features. By default the last one that is at least as fine as the grid."""

    magnitude: float | tuple[float, float] | None = None
    """From 0 to 1, or a range that it is drawn from per patch. By default the whole range."""
    magnitude_schedule: Literal["constant", "linear"] = "constant"
    """linear raises the magnitude from 0 to its full value over the training."""
    probability: float | None = None
    """Of applying a patch's operation. By default drawn from U(0, 1) per patch, as in the paper."""
    pad: int | None = None
    """Black pixels added on each side before the random crop. By default an eighth of the shorter side."""
    flip: bool | None = None
    """Mirror half the images. By default yes, except for the built-in digits."""

    pretrained: bool = False
    """Start a timm model from its published weights."""
    optimizer: Literal["auto", "sgd", "adamw"] = "auto"
    """auto is SGD with Nesterov momentum, or AdamW for a pretrained model."""
    learning_rate: float | None = None
    """The highest rate. By default 0.1 for SGD; for AdamW 0.001, or 0.0001 if the model has no BatchNorm."""
    weight_decay: float | None = None
    """By default 16 / steps, kept between 5e-4 and 5e-3, for SGD; and 0.01 for AdamW."""
    warmup: float = 0.03
    """The share of the steps over which the rate rises, before its cosine decay."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto is bfloat16 for a named model on hardware that gains from it, and float32 for a module of your own."""

    def mirrors(self, data: object) -> bool:
        """Whether images of `data` are flipped: a mirrored digit is not that digit."""
        return not (isinstance(data, str) and data == "digits") if self.flip is None else self.flip

    def __post_init__(self) -> None:
        for name, least in {"batch_size": 2, "epochs": 1, "episode_length": 1, "pad": 0}.items():
            value = getattr(self, name)
            if not (name == "pad" and value is None) and not (isinstance(value, Integral) and int(value) >= least):
                raise ValueError(f"{name} must be a whole number, at least {least}, got {value!r}")
        for name in ("learning_rate", "weight_decay"):
            if (value := getattr(self, name)) is not None and not value >= 0:
                raise ValueError(f"{name} must be 0 or more, got {value!r}")
        if not 0 <= self.warmup < 1:
            raise ValueError(f"warmup must be from 0 to below 1, got {self.warmup!r}")
        for name, kind in get_type_hints(EnvSettings).items():
            if get_origin(kind) is Literal and getattr(self, name) not in get_args(kind):
                raise ValueError(f"{name} must be one of {', '.join(get_args(kind))}, got {getattr(self, name)!r}")
