"""The options of `fit`, `upscale` and `export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

from automl_gym.runs.settings import RunSettings
from automl_gym.sr.recipes import BUILT_IN, Recipe, RecipeName, choose_recipe

FIT_STEPS = 10_000


@dataclass(frozen=True, kw_only=True)
class SRTrainingSettings(RunSettings):
    """What every command that trains super-resolution networks takes."""

    data: str = BUILT_IN
    """A folder of pictures, or of NAME_HR and NAME_LR pairs. built-in is scikit-image's photographs."""
    scale: Literal[2, 3, 4] = 2
    """How many times larger each side becomes."""
    recipe: RecipeName = "fast"
    """Ours, the paper's for its search, or the paper's for full training."""
    steps: int | None = None
    """Training steps per network. By default the recipe's: for `fast`, 600 in a search and 10,000 in `fit`."""
    batch_size: int | None = None
    """Crops per step, in place of the recipe's."""
    crop: int | None = None
    """The side of a crop of the small image, in place of the recipe's."""

    def training_recipe(self, fast_steps: int | None = None) -> Recipe:
        steps = fast_steps if self.steps is None and self.recipe == "fast" else self.steps
        return choose_recipe(self.recipe, steps=steps, batch_size=self.batch_size, crop=self.crop)


@dataclass(frozen=True, kw_only=True)
class FitSettings(SRTrainingSettings):
    architecture: str = "MoreMNAS-C"
    """Cells such as "conv-f32-k3-b2-skip inv-f16-k1-b2", a name, or a search's folder for its best PSNR."""
    test: str | None = None
    """A folder to measure the result on. By default, pictures held out from --data."""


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
