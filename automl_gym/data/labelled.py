"""Labelled pictures before they are decoded, and ways of dividing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .pictures import FilePictures, Pictures, joined

SPLIT_OFF_SHARE = 0.2


@dataclass(frozen=True)
class LabelledPictures:
    """`labels` are int64 indices into `classes`, which is None where the classes have no names."""

    pictures: Pictures
    labels: np.ndarray
    classes: tuple[str, ...] | None = None

    @classmethod
    def of_files(cls, rows: Sequence[tuple[str, str]], classes: Sequence[str] | None = None) -> LabelledPictures:
        """From (path, class name) pairs. By default the classes are the names that occur, sorted."""
        classes = sorted({name for _, name in rows}) if classes is None else classes
        number = {name: index for index, name in enumerate(classes)}
        labels = np.array([number[name] for _, name in rows], np.int64)
        return cls(FilePictures([path for path, _ in rows]), labels, tuple(classes))

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self) -> list[tuple[str, str]]:
        """What `of_files` takes."""
        classes = self.classes or ()
        return [(path, classes[label]) for path, label in zip(self.pictures.files() or (), self.labels, strict=True)]

    def __add__(self, other: LabelledPictures) -> LabelledPictures:
        """Both must have the same classes."""
        return replace(
            self, pictures=joined(self.pictures, other.pictures), labels=np.append(self.labels, other.labels)
        )

    def where(self, keep: np.ndarray) -> LabelledPictures:
        indices = np.flatnonzero(keep)
        return replace(self, pictures=self.pictures.subset(indices), labels=self.labels[indices])

    def first_of_each_class(self, count: int) -> np.ndarray:
        """A mask of each class's first `count` pictures."""
        return rank_in_class(self.labels, np.arange(len(self))) < count

    def split_off_fifth(self, generator: np.random.Generator) -> tuple[LabelledPictures, LabelledPictures]:
        """The rest, and a random fifth of each class: at least one picture, but never a class's only one."""
        counts = np.bincount(self.labels)
        quota = np.minimum(np.maximum(np.rint(counts * SPLIT_OFF_SHARE), 1), counts - 1)
        chosen = rank_in_class(self.labels, generator.permutation(len(self))) < quota[self.labels]
        if not chosen.any():
            raise ValueError("no pictures can be held out for scoring, as each class has only one")
        return self.where(~chosen), self.where(chosen)


@dataclass(frozen=True)
class Found:
    """What a folder, a file or a name holds. There is a `validation` split only beside a `test` one."""

    train: LabelledPictures
    test: LabelledPictures | None = None
    notes: list[str] = field(default_factory=list)
    validation: LabelledPictures | None = None
    test_is_validation: bool = False  # `test` is val/, for want of a test/

    @classmethod
    def of_splits(cls, splits: Mapping[str, LabelledPictures], notes: Sequence[str] = ()) -> Found:
        """From "train", "val" and "test". Without a test split, the validation split is scored on."""
        test, validation = (splits.get(role) or None for role in ("test", "val"))
        return cls(splits["train"], test or validation, list(notes), test and validation, test is None)


def rank_in_class(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each picture's place, from 0, among those of its class when they are sorted by `order`."""
    by_class = np.lexsort((order, labels))
    sorted_labels = labels[by_class]
    ranks = np.empty_like(labels)
    ranks[by_class] = np.arange(len(labels)) - np.searchsorted(sorted_labels, sorted_labels)
    return ranks
