"""From whatever the user has to a training set and a test set."""

import os
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from .decoding import FirstPass
from .digits import digits_on_photographs
from .folders import find_in_folder
from .image_set import ImageSet, StreamedImageSet
from .objects import from_arrays, from_dataset
from .published import PUBLISHED, find_published
from .reading import refuse_broken
from .sizing import check_image_size, choose_shape
from .source import Found, Source, match_classes

BUILT_IN = "digits"
MAX_DEFAULT_MEMORY = 4 * 2**30  # a container's or a batch job's own limit does not show in the free memory
MAX_VALIDATION = 10_000


class Splits(NamedTuple):
    """`notes` tell the user, a sentence each, what was decided on their behalf."""

    train: ImageSet
    test: ImageSet | None
    notes: list[str]

    @property
    def fingerprint(self) -> dict[str, str | None]:
        """For `Run.open`."""
        return {"train": self.train.fingerprint, "test": None if self.test is None else self.test.fingerprint}


def load_data(
    data: Any = BUILT_IN,
    test_data: Any = None,
    *,
    image_size: int | None = None,
    per_class: int | None = None,
    validation: bool = False,
    seed: int = 0,
    memory: int | None = None,
) -> Splits:
    """Decodes and checks every picture that will be used, and no other.

    Args:
        data: "digits", a folder of class folders, "NAME:FOLDER" for a published set, uint8 `[n, H, W, C]` paired with
            integer labels, or a torch Dataset of (PIL image or uint8 tensor, label).
        test_data: Any of those. Without it a folder gives its own test split, or has one held out; arrays and
            Datasets are trained on whole, and `test` is None.
        image_size: The side of the square that pictures are scaled and cropped to. None keeps a size that they share.
        per_class: Keeps only each class's first training pictures, by file name.
        validation: Gives training pictures that are not trained on in place of the test set, for choosing settings.
        seed: Decides which pictures are held out.
        memory: Bytes of decoded pictures to keep; a set that does not fit is streamed. By default a quarter of the
            free memory, up to 4 GiB.
    """
    check_image_size(image_size)
    if per_class is not None and not (isinstance(per_class, Integral) and int(per_class) >= 1):
        raise ValueError(f"per_class must be a whole number, at least 1, got {per_class!r}")
    if memory is None:
        memory = min(psutil.virtual_memory().available // 4, MAX_DEFAULT_MEMORY)
    generator = np.random.default_rng(seed)
    train, test, notes = find_both(data, test_data, generator, memory)
    classes, test = match_classes(train, test)
    if validation:
        train, test = validation_split(train, per_class, generator)
        notes.append(f"Scores are on {len(test):,} training pictures that are not trained on, not on the test set.")
    if per_class is not None:
        train = train.where(train.first_of_each_class(per_class))
    if test is not None and len(unseen := np.setdiff1d(test.labels, train.labels)):
        notes.append(f"These classes have no training pictures: {', '.join(classes[label] for label in unseen)}.")
    return decode(train, test, notes, FirstPass(choose_shape(train.pictures, image_size), classes, memory))


def find_both(
    data: Any, test_data: Any, generator: np.random.Generator, memory: int
) -> tuple[Source, Source | None, list[str]]:
    found = find(data, "data", memory)
    if found.train.classes is not None and len(found.train.classes) < 2:
        raise ValueError(f"data must have at least two classes, but has only {found.train.classes[0]!r}")
    if test_data is not None:
        other = find(test_data, "test_data", memory)
        return found.train, other.test or other.train, [*found.notes, *other.notes]
    if found.test is None and isinstance(data, str | os.PathLike):
        train, test = found.train.hold_out(generator)
        note = f"{data} has no test split, so a seeded fifth of each class is held out as one: {len(test):,} pictures."
        return train, test, [*found.notes, note]
    return found.train, found.test, list(found.notes)


def find(data: Any, argument: str, memory: int) -> Found:
    if isinstance(data, str | os.PathLike):
        return find_by_name(data, argument)
    if isinstance(data, tuple | list) and len(data) == 2 and not isinstance(data[0], tuple):
        return Found(from_arrays(data[0], data[1], argument))
    if hasattr(data, "__len__") and isinstance(data, torch.utils.data.Dataset | list):
        return Found(from_dataset(data, argument, memory))
    raise ValueError(
        f"{argument} must be a name, a folder, a pair (images, labels) or a Dataset with a length, "
        f"got {type(data).__name__}"
    )


def find_by_name(data: str | os.PathLike[str], argument: str) -> Found:
    if data == BUILT_IN:
        return digits_on_photographs()
    name, _, location = os.fspath(data).partition(":")
    if name in PUBLISHED and location:
        return find_published(name, Path(location).expanduser())
    if os.fspath(data) and (folder := Path(data).expanduser()).is_dir():
        return find_in_folder(folder)
    raise FileNotFoundError(
        f"{argument} must be a folder, {BUILT_IN!r}, or NAME:FOLDER for one of {', '.join(PUBLISHED)}. "
        f"There is no folder {os.fspath(data)!r}"
    )


def validation_split(train: Source, per_class: int | None, generator: np.random.Generator) -> tuple[Source, Source]:
    """Validates on the pictures that `per_class` leaves out or, if it uses up a class, on a held-out fifth."""
    counts = np.unique(train.labels, return_counts=True)[1]
    if per_class is None or counts.min() <= per_class:
        return train.hold_out(generator)
    spare = train.where(~train.first_of_each_class(per_class))
    if len(spare) > MAX_VALIDATION:
        spare = spare.where(spare.first_of_each_class(max(1, MAX_VALIDATION // len(counts))))
    return train, spare


def decode(train: Source, test: Source | None, notes: list[str], first_pass: FirstPass) -> Splits:
    splits = Splits(first_pass.read(train), None if test is None else first_pass.read(test), notes)
    refuse_broken(first_pass.problems)
    if first_pass.resized:
        _, height, width = first_pass.shape
        notes.append(f"{first_pass.resized:,} pictures were scaled and cropped to {width}×{height}; see --image-size.")
    for name, images in {"training": splits.train, "test": splits.test}.items():
        if isinstance(images, StreamedImageSet):
            reason = "do not fit in memory" if images.pictures.repeatable else "have a random transform"
            notes.append(f"The {name} pictures {reason}, so each batch is read when it is needed.")
    return splits
