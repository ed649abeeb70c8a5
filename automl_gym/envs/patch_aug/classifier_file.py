"""A classifier on disk: safetensors, with a JSON description from which it is built again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from automl_gym.data import Preparation
from automl_gym.runs import load_tensors, read_run, save_tensors

FILE_NAME = "classifier.safetensors"
KIND, VERSION = "classifier", 2


def save_classifier(path: str | Path, weights: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    save_tensors(path, weights, description, kind=KIND, version=VERSION)


def load_classifier(path: str | Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """From the file, or from the folder that holds it."""
    file = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
    if Path(path).is_dir() and not file.exists():
        raise FileNotFoundError(f"{path} has no {FILE_NAME}: {_why_missing(Path(path))}")
    weights, description = load_tensors(file, kind=KIND, version=VERSION)
    return weights, description if "preparation" in description else _from_version_1(description, file)


def _why_missing(folder: Path) -> str:
    command = read_run(folder).command
    if command == "augment":
        return "its training has not finished. Continue it with --resume"
    if command in ("compare", "bench"):
        return f"it holds several trainings. Name one of the folders in {folder / 'runs'}"
    return f"`{command}` trains no classifier"


def _from_version_1(description: dict[str, Any], file: Path) -> dict[str, Any]:
    """Version 1 cropped every picture, and stored only the height. Its run's Grad-CAM samples have the width too."""
    samples, recipe = file.with_name("grad-cam.safetensors"), description["recipe"]
    if file.name == FILE_NAME and samples.exists():
        channels, height, width = load_tensors(samples, kind="grad-cam")[0]["images"].shape[1:]
        return description | {"preparation": Preparation((channels, height, width), "crop").to_json()}
    if recipe is None:
        return description
    square = Preparation((recipe["channels"], recipe["image_size"], recipe["image_size"]), "crop")
    return description | {"preparation": square.to_json(), "any_width": True}
