"""Telling when two names are the same class."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .labelled import LabelledPictures

MISSPELT = 0.75  # difflib's ratio: "cats" is 0.86 from "cat", and "car" 0.67


def tidied(name: str) -> str:
    """Without the differences that cannot be seen: stray spaces, and the two ways of writing an accent."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def folded(name: str) -> str:
    """Also without case, a full stop, the kind of gap between words, or a number's leading zeros."""
    name = re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", tidied(unicodedata.normalize("NFKC", name)).casefold()).rstrip(".")
    return name.lstrip("0") if name.isdigit() else name


def match_classes(splits: Mapping[str, LabelledPictures]) -> dict[str, LabelledPictures]:
    """The splits under one list of classes, in the order of the first, which is the one that is trained on."""
    train = next(iter(splits.values()))
    if train.classes is None:
        splits = {name: by_number(split) for name, split in splits.items()}
        numbers = tuple(map(str, range(1 + max(int(split.labels.max()) for split in splits.values()))))
        return {name: replace(split, classes=numbers) for name, split in splits.items()}
    classes: list[str] = []
    labels = {}
    for name, split in splits.items():
        if split is train or split.classes != train.classes:
            labels[name] = renumbered(split, name, classes)
        else:
            labels[name] = numbers_in(classes, train.classes)[split.labels]
    return {name: replace(split, labels=labels[name], classes=tuple(classes)) for name, split in splits.items()}


def by_number(split: LabelledPictures) -> LabelledPictures:
    """Folders named by number sort as 1, 10, 2, so their places are not their labels."""
    if split.classes is None or not all(name.isdecimal() and len(name) <= 6 for name in split.classes):
        return split
    return replace(split, labels=np.array([int(name) for name in split.classes])[split.labels])


def numbers_in(classes: list[str], names: Sequence[str]) -> np.ndarray:
    """Each name's place in `classes`, to which it is added if it is new."""
    places = {tidied(name): place for place, name in enumerate(classes)}
    for name in names:
        if places.setdefault(tidied(name), len(classes)) == len(classes):
            classes.append(name)
    return np.array([places[tidied(name)] for name in names])


def renumbered(split: LabelledPictures, argument: str, classes: list[str]) -> np.ndarray:
    if split.classes is None:
        if split.labels.max() >= len(classes):
            raise ValueError(f"{argument} has label {split.labels.max()}, but data has {len(classes)} classes")
        return split.labels
    names = respelt(split.classes, classes, argument) if classes else split.classes
    return numbers_in(classes, names)[split.labels]


def respelt(names: Sequence[str], classes: Sequence[str], argument: str) -> list[str]:
    """The names as `classes` spells them. Where a set has both "a" and "A", they stay two classes."""
    own, known = set(map(tidied, names)), set(map(tidied, classes))
    missing = [name for name in classes if tidied(name) not in own]
    spelling = {folded(name): name for name in missing}
    respellings = [name if tidied(name) in known else spelling.get(folded(name), name) for name in names]
    new = [name for name in respellings if tidied(name) not in known]
    if len(new) == len(names):
        raise ValueError(f"data and {argument} have no class name in common: {classes[:3]} and {list(names[:3])}")
    unmatched = {folded(name): name for name in missing if name not in respellings}
    for name in new:
        if close := difflib.get_close_matches(folded(name), unmatched, 1, MISSPELT):
            raise ValueError(
                f"{argument} has a class {name!r} that is not trained on, and lacks the class {unmatched[close[0]]!r}. "
                "If they are one class, give them one name"
            )
    return respellings
