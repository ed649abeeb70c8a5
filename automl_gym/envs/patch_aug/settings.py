"""PatchAugEnv's options that are plain values. The command line is derived from them."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args, get_origin, get_type_hints

from automl_gym.data.settings import DataSettings

MAX_ROUNDS = 16


@dataclass(frozen=True, kw_only=True)
class EnvSettings(DataSettings):
    grid: int | tuple[int, int] = 2
    """Patches along each side of an image, from 1 to 32, or its rows and columns."""
    batch_size: int = 128
    """Images in a step."""
    epochs: int = 100
    """Passes over the training images."""

    actions: Literal["paper", "graded", "continuous"] = "paper"
    """What an agent picks. paper: an operation. graded: none, or one at three strengths. continuous: any strength."""
    whole_image: bool = False
    """Add an agent to each team whose operation covers the whole image and comes first."""
    rounds: int = 1
    """Times that the agents act on the same images, seeing each result, before the classifier takes its step."""
    episode_length: int = 1
    """Mini-batches in an episode."""
    magnitude: float | tuple[float, float] | None = None
    """From 0 to 1, or the range that magnitudes lie in. By default the whole range."""
    magnitude_schedule: Literal["constant", "linear"] = "constant"
    """linear raises the magnitude from 0 to its full value over the training."""
    probability: float | None = None
    """Of applying a patch's operation, under the paper's actions. By default drawn from U(0, 1) per patch."""

    features: str = "target"
    """What agents see: target (the classifier's own activations), pixels, a timm name (resnet18), or none."""
    feature_layer: str | None = None
    """The classifier's layer for target features. By default the last one that is at least as fine as the grid."""
    observe: tuple[str, ...] = ()
    """More to see: pixels, appearance, saliency, confidence, label, progress, position, coin, or module:function."""

    reward: str = "learnable"
    """learnable (images that are half understood), held-out, paper (Eq. 1), adversarial, excess, or module:name."""
    reward_mode: Literal["train", "eval"] = "train"
    """The classifier's mode for both losses. In eval nothing leaks between images, for one more forward pass."""
    credit: Literal["team", "patch"] = "team"
    """Pay every patch its image's reward, or its own first-order share of it, which lets large grids learn."""
    withhold: float = 0.0
    """The first share of the run, in which training images serve as held-out ones and are not trained on."""
    log_reward: bool = False
    """Work out the reward on every step, also for policies that do not learn from it."""

    crop: Literal["shifted", "resized"] = "shifted"
    """shifted pads the image and cuts it at a random place. resized scales up a random box of 8% to 100% of it."""
    pad: int | None = None
    """Pixels added on each side before the shifted crop. By default an eighth of the shorter side."""
    padding: Literal["reflect", "black"] = "reflect"
    """What those pixels are."""
    flip: bool | None = None
    """Mirror half the images. By default yes, unless the classes differ by which way they face."""
    balance: bool = True
    """Repeat the images of classes that have under a quarter as many as the largest."""

    pretrained: bool = False
    """Start a timm model from its published weights."""
    optimizer: Literal["auto", "muon", "sgd", "adamw"] = "auto"
    """auto is AdamW for a pretrained model, Muon for an untrained one with BatchNorm, and otherwise SGD."""
    learning_rate: float | None = None
    """The highest rate. By default 0.24 for Muon, or less past 1,024 steps; 0.1 for SGD; for AdamW 0.001, or 0.0001
    without BatchNorm."""
    weight_decay: float | None = None
    """By default 5e-4 for Muon; 16 / steps, kept between 5e-4 and 5e-3, for SGD; and 0.01 for AdamW."""
    warmup: float = 0.03
    """The share of the steps over which the rate rises, before it falls to 0."""
    label_smoothing: float | None = None
    """The share of each label that is spread over all classes. By default 0.2 under Muon, and otherwise 0."""
    refresh_statistics: bool | None = None
    """End by measuring BatchNorm's statistics anew, on images with no augmentation. By default yes under Muon."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto is bfloat16 for a named model on hardware that gains from it, and float32 for a module of your own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, least in {"batch_size": 2, "epochs": 1, "episode_length": 1, "rounds": 1, "pad": 0}.items():
            value = getattr(self, name)
            if not (name == "pad" and value is None) and not (isinstance(value, Integral) and int(value) >= least):
                raise ValueError(f"{name} must be a whole number, at least {least}, got {value!r}")
        if self.rounds > MAX_ROUNDS:
            raise ValueError(f"rounds may be at most {MAX_ROUNDS}, got {self.rounds}")
        for name in ("learning_rate", "weight_decay"):
            if (value := getattr(self, name)) is not None and not _lies_in(value, float("inf")):
                raise ValueError(f"{name} must be 0 or more, got {value!r}")
        for name in ("warmup", "withhold", "label_smoothing"):
            if not _lies_in(value := getattr(self, name), 1) and not (name == "label_smoothing" and value is None):
                raise ValueError(f"{name} must be from 0 to below 1, got {value!r}")
        for name, kind in get_type_hints(EnvSettings).items():
            value = getattr(self, name)
            if get_origin(kind) is Literal and value not in get_args(kind):
                raise ValueError(f"{name} must be one of {', '.join(get_args(kind))}, got {value!r}")
            if kind in (bool, bool | None) and value not in (True, False, None):
                raise ValueError(f"{name} must be True or False, got {value!r}")
        self._refuse_ignored()

    def _refuse_ignored(self) -> None:
        if self.probability is not None and self.actions != "paper":
            raise ValueError(f'probability is for actions="paper": {self.actions} actions are always applied')
        if self.pad and self.crop == "resized":
            raise ValueError('pad is for crop="shifted": a resized crop lies inside the image')


def _lies_in(value: Any, below: float) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < below
