"""`automl-gym export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from automl_gym.cli.outputs import refuse_existing


@dataclass(frozen=True, kw_only=True)
class Settings:
    out: Path
    """A file that ends in .onnx or .safetensors."""
    model: str | None = None
    """A model's file, the folder of an `augment`, a `fit` or a `search`, or a shipped upscaler: fast, or best,
    which is the default."""
    overwrite: bool = False
    """Replace --out if it exists."""
    network: str | None = None
    """For a classifier with a network of your own: the module:name that `augment` was given as its --model."""
    rgb: bool = False
    """Give an upscaler's ONNX graph colour pictures, in place of their luma alone. A classifier's always has them."""
    scale: Literal[2, 3, 4] | None = None
    """Which of the shipped upscalers: by default the one that doubles each side."""
    compressed: bool = False
    """The shipped upscaler for JPEG pictures."""


def check(settings: Settings) -> None:
    if settings.out.suffix.lower() not in (".onnx", ".safetensors"):
        raise ValueError(f"--out must end in .onnx or .safetensors, which {settings.out} does not")
    if settings.rgb and settings.out.suffix.lower() != ".onnx":
        raise ValueError("--rgb is for an ONNX graph: a .safetensors file holds only the weights")
    refuse_existing(settings.out, settings.overwrite)


def run(settings: Settings) -> None:
    from automl_gym.experiments.exporting import export_classifier, export_upscaler, is_classifier
    from automl_gym.experiments.predicting import open_classifier
    from automl_gym.sr import Upscaler

    check(settings)
    if settings.model is not None and is_classifier(settings.model):
        if settings.scale or settings.compressed:
            raise ValueError(f"--scale and --compressed are for an upscaler, and {settings.model} is a classifier")
        summary = export_classifier(open_classifier(settings.model, settings.network), settings.out)
    else:
        upscaler = Upscaler.load(settings.model, scale=settings.scale, compressed=settings.compressed)
        if settings.network is not None:
            raise ValueError("--network is for a classifier, and --model is an upscaler")
        summary = export_upscaler(upscaler, settings.out, settings.rgb)
    print(f"Wrote {settings.out}: {summary}")
