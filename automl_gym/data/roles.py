"""Deciding, before any picture is decoded, which are trained on, scored on and held out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .classes import match_classes
from .finding import find
from .labelled import LabelledPictures
from .overlap import Overlap
from .settings import DataSettings, Layout

MAX_VALIDATION = 10_000


@dataclass
class Roles:
    """The pictures in each role, all under one list of classes."""

    notes: list[str]
    train: LabelledPictures
    test: LabelledPictures | None
    validation: LabelledPictures | None
    held_out: LabelledPictures | None
    unscored: LabelledPictures | None = None  # the test set, where `test` is a validation set in its place


def gather(data: Any, test_data: Any, held_out: Any, layout: Layout, memory: int, overlap: Overlap) -> Roles:
    """Finds the pictures of each argument, and keeps those given by hand out of the rest."""
    found = find(data, "data", layout, memory)
    train, test, validation, held, notes = found.train, found.test, found.validation, None, list(found.notes)
    if test_data is not None:
        other = find(test_data, "test_data", layout, memory)
        test, notes = other.test or other.train, notes + other.notes
        validation = validation or (found.test if found.test_is_validation and layout == "auto" else None)
        train = overlap.by_origin(train, test, "training", "test")
        if validation is not None and set(validation.pictures.origins()) & set(test.pictures.origins()):
            validation = None  # val/ was named as the test set
    if held_out is not None:
        other = find(held_out, "held_out", layout, memory)
        held, notes = other.validation or other.train, notes + other.notes
        held = overlap.by_origin(held, test, "held-out", "test")
    named = {"data": train, "the test set": test, "the validation set": validation, "held_out": held}
    if train.classes is not None and len(train.classes) < 2:
        raise ValueError(f"data must have at least two classes, but has only {train.classes[0]!r}")
    matched = match_classes({name: split for name, split in named.items() if split is not None})
    return Roles(list(dict.fromkeys(notes)), matched["data"], *map(matched.get, list(named)[1:]))


def divide(roles: Roles, place: object, settings: DataSettings, generator: np.random.Generator) -> None:
    """Fills the roles as the settings ask. Data that was named by its `place` always gets a test set."""
    if roles.test is None and place is not None:
        roles.train, roles.test = roles.train.split_off_fifth(generator)
        count = f"{len(roles.test):,} pictures"
        roles.notes.append(f"{place} has no test split, so a seeded fifth of each class is set aside as one: {count}.")
    if settings.validation:
        roles.unscored = roles.test
        score_on_validation(roles, settings.per_class, generator)
    roles.held_out = roles.held_out or roles.validation
    if settings.train_on_held_out and roles.held_out is None:
        raise ValueError("train_on_held_out needs held-out pictures: held_out, or a val/ that is not scored on")
    if settings.per_class is not None:
        roles.train = roles.train.where(roles.train.first_of_each_class(settings.per_class))


def score_on_validation(roles: Roles, per_class: int | None, generator: np.random.Generator) -> None:
    """On val/, else on the pictures that `per_class` leaves out or, if it uses up a class, on a fifth of each."""
    counts = np.unique(roles.train.labels, return_counts=True)[1]
    kind = "training" if roles.validation is None else "validation"
    if roles.validation is not None:
        roles.test, roles.validation = roles.validation, None
    elif per_class is None or counts.min() <= per_class:
        roles.train, roles.test = roles.train.split_off_fifth(generator)
    else:
        roles.test = roles.train.where(~roles.train.first_of_each_class(per_class))
        if len(roles.test) > MAX_VALIDATION:
            roles.test = roles.test.where(roles.test.first_of_each_class(max(1, MAX_VALIDATION // len(counts))))
    roles.notes.append(
        f"Scores are on {len(roles.test):,} {kind} pictures that are not trained on, not on the test set."
    )
