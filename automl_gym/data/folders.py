"""Folders with one subfolder of pictures for each class."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .files import is_picture, visible_entries, walk_images
from .pictures import FilePictures
from .source import Found, Source

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "val", "valid", "validation")  # in order of preference


def find_in_folder(folder: Path) -> Found:
    """Reads the names in `train/<class>/` with `test/<class>/` or `val/<class>/`, or else in `<class>/`."""
    train_folder = next(iter(subfolders(folder, TRAIN_NAMES)), None)
    # In a folder of vehicles, train/ is a class like any other: it holds pictures and no folders.
    if train_folder is None or not (has_subfolders(train_folder) or subfolders(folder, TEST_NAMES)):
        train, notes = required_classes(folder)
        return Found(train, None, notes)
    train, notes = required_classes(train_folder)
    for test_folder in subfolders(folder, TEST_NAMES):
        test, test_notes = read_classes(test_folder)
        notes += test_notes
        if len(test):
            return Found(train, test, notes)
    return Found(train, None, notes)


def subfolders(folder: Path, names: Sequence[str]) -> list[Path]:
    """Those that have one of the names, in any case, in the order of the names."""
    present = {entry.name.lower(): Path(entry.path) for entry in visible_entries(folder) if entry.is_dir()}
    return [present[name] for name in names if name in present]


def has_subfolders(folder: Path) -> bool:
    return any(entry.is_dir() for entry in visible_entries(folder))


def required_classes(folder: Path) -> tuple[Source, list[str]]:
    source, notes = read_classes(folder)
    if not len(source):
        raise ValueError(f"{folder} has no class folders with pictures, such as {folder / 'cat' / '001.jpg'}")
    return source, notes


def read_classes(folder: Path) -> tuple[Source, list[str]]:
    """The pictures in each subfolder, by name, and a note of any that lie outside them."""
    entries = visible_entries(folder)
    by_class = {entry.name: paths for entry in entries if entry.is_dir() and (paths := list(walk_images(entry.path)))}
    labels = np.repeat(np.arange(len(by_class)), [len(paths) for paths in by_class.values()])
    pictures = FilePictures([path for paths in by_class.values() for path in paths])
    loose = sum(is_picture(entry.name) and not entry.is_dir() for entry in entries)
    notes = [f"Left out {loose:,} pictures in {folder} that are in no class folder."] if loose else []
    return Source(pictures, labels, tuple(by_class)), notes
