"""The small, fixed parts of published sets on which the real tasks run.

Each cut goes by file name or by order, so it picks the same pictures from the whole set as from a copy that was
already cut.
"""

from collections.abc import Callable
from pathlib import Path

from .labelled import Found, LabelledPictures

SIGN_TRACKS = {"train": range(3), "val": range(3, 4), "test": range(4, 24)}
SIGN_FRAMES = {"train": range(0, 30, 3), "val": range(0, 30, 6), "test": range(5, 30, 10)}
EUROSAT_NUMBERS = {"train": range(1, 101), "val": range(101, 121), "test": range(121, 401)}
CIFAR_PER_CLASS = 400
CLOTHING_PER_CLASS = 150


def cut_signs(found: Found) -> Found:
    """By track, since the frames of one track are near copies. The files are TRACK_FRAME.ppm."""

    def belongs(stem: str, split: str) -> bool:
        track, frame = map(int, stem.split("_"))
        return track in SIGN_TRACKS[split] and frame in SIGN_FRAMES[split]

    return cut_by_name(found, belongs)


def cut_eurosat(found: Found) -> Found:
    """The files are CLASS_NUMBER.jpg."""
    return cut_by_name(found, lambda stem, split: int(stem.rpartition("_")[2]) in EUROSAT_NUMBERS[split])


def cut_cifar4k(found: Found) -> Found:
    return Found(first_of_each_class(found.train, CIFAR_PER_CLASS), found.test)


def cut_clothing(found: Found) -> Found:
    """It is scored on the published validation split."""
    return Found(first_of_each_class(found.train, CLOTHING_PER_CLASS), found.validation or found.test)


def first_of_each_class(split: LabelledPictures, count: int) -> LabelledPictures:
    return split.where(split.first_of_each_class(count))


def cut_by_name(found: Found, belongs: Callable[[str, str], bool]) -> Found:
    rows = [row for split in (found.train, found.validation, found.test) if split is not None for row in split.rows()]
    rows.sort(key=lambda row: (row[1], Path(row[0]).name))
    try:
        train, validation, test = (
            LabelledPictures.of_files([row for row in rows if belongs(Path(row[0]).stem, split)])
            for split in ("train", "val", "test")
        )
    except ValueError as error:
        raise ValueError(f"the files beside {rows[0][0]} do not all have their published names: {error}") from error
    if not (train and validation and test):
        raise ValueError(f"the set that holds {rows[0][0]} is incomplete: one of its three splits would be empty")
    return Found(train, test, validation=validation)
