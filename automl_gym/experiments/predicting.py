"""Labelling pictures with the classifier that a run trained."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from automl_gym.envs.patch_aug import Classifier
from automl_gym.envs.patch_aug.classifier_file import load_classifier
from automl_gym.envs.patch_aug.prediction import find_pictures
from automl_gym.runs import Progress, resolve_device
from automl_gym.runs.plugins import load_plugin
from automl_gym.runs.spreadsheets import as_cell

from .plugins import own_network

COLUMNS = ("file", "label", "confidence")


def open_classifier(model: str | Path, network: str | None = None) -> Classifier:
    """A file holds no code, so a network of the user's own is built again from `network`, as module:name."""
    description = load_classifier(model)[1]
    if description["recipe"] is not None:
        if network is not None:
            raise ValueError(
                f"--network is for a network of your own, and {model} is a {description['recipe']['name']}"
            )
        return Classifier.load(model)
    if network is None or not description.get("preparation"):
        raise ValueError(f"{model} holds the weights of a network of your own: name it with --network module:name")
    channels, height, width = description["preparation"]["shape"]
    sizes = {"classes": len(description["classes"]), "channels": channels, "image_size": (height, width)}
    return Classifier.load(model, own_network(load_plugin(network), **sizes))


def label_rows(
    classifier: Classifier, paths: Iterable[Path], device: str, problems: list[str], *, show: bool
) -> Iterator[dict[str, Any]]:
    """A row of `COLUMNS` for each picture. One that cannot be read has no label, and adds to `problems`."""
    files = find_pictures(paths)
    classifier.to(resolve_device(device))
    with Progress("Labelling", len(files), show=show) as bar:
        for each in classifier.predict_each(files):
            if each.problem:
                problems.append(each.problem)
            confidence = each.confidence and round(each.confidence, 6)
            yield {"file": _not_a_formula(each.file), "label": each.label, "confidence": confidence}
            bar.advance()


def _not_a_formula(file: Any) -> str:
    """./=a.jpg is text to a spreadsheet, and unlike '=a.jpg still names the file."""
    return file if as_cell(file) == file else f"./{file}"
