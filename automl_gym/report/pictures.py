"""The pictures that a classifier's run keeps, so that its report needs neither the data nor the model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from automl_gym.report.page import Page
from automl_gym.runs import load_tensors, save_tensors

PICTURES_FILE, KIND = "pictures.safetensors", "pictures"
SIDE = 104


def save_pictures(folder: Path, tensors: Mapping[str, Tensor], classes: Sequence[str]) -> None:
    """`step` is the viewer's picture. With Grad-CAM there are also `images`, `maps`, `labels` and `predicted`."""
    save_tensors(folder / PICTURES_FILE, tensors, {"classes": classes}, kind=KIND)


def add_last_step(page: Page, folder: Path) -> None:
    if (folder / PICTURES_FILE).exists():
        picture = load_tensors(folder / PICTURES_FILE, kind=KIND)[0]["step"]
        page.section("The last step")
        caption = "Images as they came, as they were trained on, and each patch's operation. Grey is left alone."
        page.pictures([(picture, "")], caption, width=picture.shape[1])


def add_grad_cams(page: Page, folders: Mapping[str, Path]) -> None:
    """A row for each named run that has maps, under the test images that they share."""
    stored = {
        name: load_tensors(folder / PICTURES_FILE, kind=KIND)
        for name, folder in folders.items()
        if (folder / PICTURES_FILE).exists()
    }
    runs = {name: tensors for name, (tensors, _) in stored.items() if "maps" in tensors}
    if not runs:
        return
    first_name, first = next(iter(runs.items()))
    classes = stored[first_name][1]["classes"]
    page.section("Grad-CAM", "Where each classifier finds evidence for an image's true class, and what it predicts.")
    truth = [classes[label] for label in first["labels"]]
    rows = [("Test image", zip(map(shown, first["images"]), truth, strict=True))]
    for name, run in runs.items():
        if not torch.equal(run["images"], first["images"]):
            raise ValueError(f"{name} and {first_name} were scored on different images, so cannot stand side by side")
        guesses = [stored[name][1]["classes"][guess] for guess in run["predicted"]]
        marked = [f"{guess} {'✓' if guess == label else '✗'}" for guess, label in zip(guesses, truth, strict=True)]
        rows.append((name, zip(map(overlaid, run["images"], run["maps"]), marked, strict=True)))
    page.picture_rows(rows)


def shown(image: Tensor) -> np.ndarray:
    """uint8 [h, w, 3] from [C, H, W], no larger than the page needs."""
    picture = Image.fromarray(image.expand(3, -1, -1).permute(1, 2, 0).numpy())
    picture.thumbnail((2 * SIDE, 2 * SIDE))
    return np.asarray(picture)


def overlaid(image: Tensor, heat: Tensor) -> np.ndarray:
    from matplotlib import colormaps

    colours = torch.from_numpy(colormaps["turbo"](heat.numpy(), bytes=True)[..., :3]).permute(2, 0, 1)
    return shown((image.float().mean(0) * 0.55 + colours * 0.45).byte())
