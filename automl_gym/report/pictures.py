"""The pictures that a classifier's run keeps, so that its report needs neither the data nor the model."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from automl_gym.data import read_image
from automl_gym.report.page import Page
from automl_gym.runs import load_tensors, save_tensors, write_atomically

STEP_FILE, GRAD_CAM_FILE, KIND = "last-step.png", "grad-cam.safetensors", "grad-cam"
SIDE = 104


def save_last_step(folder: Path, picture: np.ndarray) -> None:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, format="PNG")
    write_atomically(folder / STEP_FILE, buffer.getvalue())


def save_grad_cams(folder: Path, tensors: Mapping[str, Tensor], classes: Sequence[str]) -> None:
    """`images` [n, C, H, W], `maps` [n, H, W], and `labels` and `predicted` [n]."""
    save_tensors(folder / GRAD_CAM_FILE, tensors, {"classes": classes}, kind=KIND)


def add_last_step(page: Page, folder: Path) -> None:
    if (folder / STEP_FILE).exists():
        picture = read_image(folder / STEP_FILE)
        page.section("The last step")
        caption = "Images as they came, as they were trained on, and each patch's operation. Grey is left alone."
        page.pictures([(picture, "")], caption, width=picture.shape[1])


def add_grad_cams(page: Page, folders: Mapping[str, Path]) -> None:
    """A row for each named run that has maps, under the test images that they share."""
    stored = {
        name: load_tensors(folder / GRAD_CAM_FILE, kind=KIND)
        for name, folder in folders.items()
        if (folder / GRAD_CAM_FILE).exists()
    }
    runs = {name: tensors for name, (tensors, _) in stored.items()}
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
        rows.append((name, zip(map(overlaid, run["images"], run["maps"], strict=True), marked, strict=True)))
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
