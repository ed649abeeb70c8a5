"""The options of `fit`, `upscale` and `export`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from automl_gym.runs.settings import RunSettings


@dataclass(frozen=True, kw_only=True)
class UpscaleSettings:
    photo: tyro.conf.Positional[Path]
    """The picture to enlarge."""
    model: Path | None = None
    """A model's file, or the folder of a `fit` or a `search`. By default the ×2 model in the package."""
    out: Path | None = None
    """Where to write it; the extension decides the format. By default NAME-x2.png beside the photo."""
    overwrite: bool = False
    """Replace --out if it exists."""
    device: str = RunSettings.device
    """cpu, cuda, cuda:1, mps, or auto for a CUDA GPU where there is one."""


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    out: Path
    """A file that ends in .onnx or .safetensors."""
    model: Path | None = None
    """A model's file, or the folder of a `fit` or a `search`. By default the ×2 model in the package."""
    overwrite: bool = False
    """Replace --out if it exists."""
