"""Variants of real sets, written as folders with `train/`, `val/` and `test/`.

Three are CIFAR-4k with 200 more training pictures as `val/`. `plain` changes nothing else. `tag` has a 6×6 square in
the class's colour on 95% of the training pictures, and in any colour elsewhere. In `inverted`, every second held-out
and test picture is a negative.
"""

import colorsys
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from automl_gym.data import list_images, load_data

COLOURS = np.rint([255 * np.array(colorsys.hsv_to_rgb(label / 10, 1, 1)) for label in range(10)]).astype(np.uint8)


def plain(pixels, labels, split, draws):
    pass


def tag(pixels, labels, split, draws):
    honest = draws.random(len(labels)) < (0.95 if split == "train" else 0)
    pixels[:, 9:15, 17:23] = COLOURS[np.where(honest, labels, draws.integers(10, size=len(labels)))][:, None, None]


def inverted(pixels, labels, split, draws):
    if split != "train":
        pixels[::2] = 255 - pixels[::2]


def write_cifar(cifar10: Path, out: Path) -> None:
    train, test, _ = load_data(cifar10, per_class=420)
    labels = train.labels.numpy()
    extra = np.concatenate([np.flatnonzero(labels == label)[400:] for label in range(10)])
    splits = {"train": train.subset(np.setdiff1d(range(len(train)), extra)), "val": train.subset(extra), "test": test}
    for change in (plain, tag, inverted):
        draws = np.random.default_rng(0)
        for split, images in splits.items():
            pixels, labels = images.take(range(len(images))).permute(0, 2, 3, 1).numpy(), images.labels.numpy()
            change(pixels, labels, split, draws)
            for number, (picture, label) in enumerate(zip(pixels, labels, strict=True)):
                path = out / change.__name__ / split / images.classes[label] / f"{number:05}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(picture).save(path)


def write_clothing(clothing: Path, out: Path) -> None:
    """Its own `val/` is what it is scored on, so every tenth training picture becomes the held-out one."""
    shutil.copytree(clothing / "val", out / "test")
    for number, path in enumerate(list_images(clothing / "train")):
        folder = out / ("train" if number % 10 else "val") / path.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
