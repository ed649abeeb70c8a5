"""Labelled pictures before they are decoded, and ways of dividing them."""

from dataclasses import dataclass, field, replace

import numpy as np

from .pictures import Pictures

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Source:
    """`labels` are int64 indices into `classes`, which is None where the classes have no names."""

    pictures: Pictures
    labels: np.ndarray
    classes: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def where(self, keep: np.ndarray) -> "Source":
        indices = np.flatnonzero(keep)
        return replace(self, pictures=self.pictures.subset(indices), labels=self.labels[indices])

    def first_of_each_class(self, count: int) -> np.ndarray:
        """A mask of each class's first `count` pictures."""
        return rank_in_class(self.labels, np.arange(len(self))) < count

    def hold_out(self, generator: np.random.Generator) -> tuple["Source", "Source"]:
        """The rest, and a random fifth of each class: at least one picture, but never a class's only one."""
        counts = np.bincount(self.labels)
        quota = np.minimum(np.maximum(np.rint(counts * HELD_OUT_SHARE), 1), counts - 1)
        held = rank_in_class(self.labels, generator.permutation(len(self))) < quota[self.labels]
        if not held.any():
            raise ValueError("no pictures can be held out for scoring, as each class has only one")
        return self.where(~held), self.where(held)


@dataclass(frozen=True)
class Found:
    """What a folder or a name holds."""

    train: Source
    test: Source | None = None
    notes: list[str] = field(default_factory=list)


def rank_in_class(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each picture's place, from 0, among those of its class when they are sorted by `order`."""
    by_class = np.lexsort((order, labels))
    sorted_labels = labels[by_class]
    ranks = np.empty_like(labels)
    ranks[by_class] = np.arange(len(labels)) - np.searchsorted(sorted_labels, sorted_labels)
    return ranks


def match_classes(train: Source, test: Source | None) -> tuple[tuple[str, ...], Source | None]:
    """One list of classes for both, in the training set's order, and the test set with its labels into that list."""
    if train.classes is None:
        count = 1 + max(int(source.labels.max()) for source in (train, test) if source is not None)
        return tuple(map(str, range(count))), test
    if test is None or test.classes == train.classes:
        return train.classes, test
    if test.classes is None:
        if test.labels.max() >= len(train.classes):
            raise ValueError(f"test_data has label {test.labels.max()}, but data has {len(train.classes)} classes")
        return train.classes, test
    known = set(train.classes)
    if known.isdisjoint(test.classes):
        raise ValueError(
            f"the training and test pictures have no class name in common: {train.classes[:3]} and {test.classes[:3]}"
        )
    classes = (*train.classes, *(name for name in test.classes if name not in known))
    number = {name: index for index, name in enumerate(classes)}
    return classes, replace(test, labels=np.array([number[name] for name in test.classes])[test.labels])
