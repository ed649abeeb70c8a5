"""Recognising which of the many forms of data the user has given."""

import os
from pathlib import Path
from typing import Any

import torch

from .digits import digits_on_photographs
from .folders import find_in_folder
from .hugging_face import from_hugging_face, is_hugging_face
from .image_set import ImageSet
from .labelled import Found
from .objects import from_dataset, from_pair
from .published import PUBLISHED, find_published
from .settings import Layout
from .splits import Splits
from .spreadsheet import SUFFIXES, find_in_spreadsheet

BUILT_IN = "digits"


def find(data: Any, argument: str, layout: Layout, memory: int) -> Found:
    """`argument` names `data` in messages. A Dataset's items are kept for as long as they fit in `memory` bytes."""
    if isinstance(data, Found):
        return data
    if isinstance(data, str | os.PathLike):
        return find_by_name(data, argument, layout)
    if isinstance(data, Splits):  # as the test set or the held-out one
        return find(data.test or data.train, argument, layout, memory)
    if isinstance(data, ImageSet):
        return Found(data.labelled_pictures())
    if is_hugging_face(data):
        return from_hugging_face(data, argument)
    if isinstance(data, tuple | list) and len(data) == 2 and not isinstance(data[0], tuple):
        return Found(from_pair(data[0], data[1], argument))
    if hasattr(data, "__len__") and isinstance(data, torch.utils.data.Dataset | list):
        return Found(from_dataset(data, argument, memory))
    raise ValueError(
        f"{argument} must be a name, a folder, a CSV file, a pair (images, labels) or a Dataset with a length, "
        f"got {type(data).__name__}"
    )


def find_by_name(data: str | os.PathLike[str], argument: str, layout: Layout) -> Found:
    if data == BUILT_IN:
        return digits_on_photographs()
    name, _, location = os.fspath(data).partition(":")
    if name in PUBLISHED and location:
        return find_published(name, Path(location).expanduser(), layout)
    path = Path(data).expanduser()
    if os.fspath(data) and path.is_dir():
        return find_in_folder(path, layout)
    if path.suffix.lower() in SUFFIXES:
        return find_in_spreadsheet(path)
    raise FileNotFoundError(
        f"{argument} must be a folder, a CSV file, {BUILT_IN!r}, or NAME:FOLDER for one of {', '.join(PUBLISHED)}. "
        f"There is no folder {os.fspath(data)!r}"
    )
