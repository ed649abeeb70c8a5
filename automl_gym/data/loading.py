"""From whatever the user has to a training set, a test set and held-out pictures."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil

from .classes import match_classes
from .decoding import FirstPass
from .finding import BUILT_IN, find
from .image_set import StreamedImageSet
from .labelled import Found, LabelledPictures
from .overlap import Overlap
from .preparation import Preparation
from .reading import refuse_broken
from .settings import DataSettings, Layout, Resize
from .sizing import choose_preparation, given_size
from .splits import Splits

MAX_DEFAULT_MEMORY = 4 * 2**30  # a container's or a batch job's own limit does not show in the free memory
MAX_VALIDATION = 10_000


def load_data(
    data: Any = BUILT_IN,
    test_data: Any = None,
    *,
    held_out: Any = None,
    per_class: int | None = None,
    image_size: int | tuple[int, int] | None = None,
    resize: Resize = "whole",
    test_crop: float = 1.0,
    white_level: int | None = None,
    layout: Layout = "auto",
    validation: bool = False,
    train_on_held_out: bool = False,
    allow_overlap: bool = False,
    seed: int = 0,
    memory: int | None = None,
) -> Splits:
    """Decodes and checks every picture that will be used. `DataSettings` describes the arguments not listed here.

    Args:
        data: "digits", a folder of class folders, a CSV file of pictures and labels, "NAME:FOLDER" for a published
            set, a pair (uint8 `[n, H, W, C]` or paths, labels), a torch or Hugging Face Dataset, or an `ImageSet`.
            Given `Splits`, it applies the other arguments to them.
        test_data: Any of those. Without it a folder or a CSV file gives its own test split, or has a fifth split off
            as one; arrays and Datasets are trained on whole, and `test` is None.
        held_out: Any of those, for a reward to look at. By default `val/`, where there is a `test/` too.
        seed: Decides which pictures are split off.
        memory: Bytes of decoded pictures to keep; a set that does not fit is streamed. By default a quarter of the
            free memory, up to 4 GiB.
    """
    settings = DataSettings(
        per_class=per_class,
        image_size=image_size,
        resize=resize,
        test_crop=test_crop,
        white_level=white_level,
        layout=layout,
        validation=validation,
        train_on_held_out=train_on_held_out,
        allow_overlap=allow_overlap,
    )
    if isinstance(data, Splits):
        return load_again(data, test_data, held_out, settings, seed, memory)
    return load(data, test_data, held_out, settings, seed, memory)


def load_again(
    splits: Splits, test_data: Any, held_out: Any, settings: DataSettings, seed: int, memory: int | None
) -> Splits:
    """Applies the settings that differ both from their defaults and from those applied already."""
    preparation, applied, defaults = splits.train.preparation, splits.settings, DataSettings()
    asked = {
        name: value
        for name, value in settings.data_options().items()
        if value not in (getattr(defaults, name), getattr(applied, name))
    }
    if "image_size" in asked and given_size(asked["image_size"]) == preparation.shape[1:]:
        del asked["image_size"]
    if too_late := [name for name in asked if name in ("image_size", "resize", "test_crop", "white_level", "layout")]:
        raise ValueError(f"data is already decoded, so give {' and '.join(too_late)} to the load_data that read it")
    if applied.validation and test_data is not None:
        raise ValueError("data was loaded with validation=True, so test_data would not be scored on")
    if not asked and test_data is None and held_out is None and memory is None:
        return splits
    train = splits.train.labelled_pictures()
    test, held = (None if images is None else images.labelled_pictures() for images in (splits.test, splits.held_out))
    if splits.trains_on_held_out:
        train = train.where(np.arange(len(train)) < len(train) - len(held or ()))
    pending = replace(replace(applied, validation=False), **asked)
    loaded = load(Found(train, test, splits.notes, held), test_data, held_out, pending, seed, memory, preparation)
    return replace(loaded, settings=replace(applied, **asked))


def load(
    data: Any,
    test_data: Any,
    held_out: Any,
    settings: DataSettings,
    seed: int,
    memory: int | None,
    preparation: Preparation | None = None,
) -> Splits:
    if memory is None:
        memory = min(psutil.virtual_memory().available // 4, MAX_DEFAULT_MEMORY)
    generator, overlap = np.random.default_rng(seed), Overlap(settings.allow_overlap)
    roles = gather(data, test_data, held_out, settings.layout, memory, overlap)
    if roles.test is None and isinstance(data, str | os.PathLike):
        roles.train, roles.test = roles.train.split_off_fifth(generator)
        count = f"{len(roles.test):,} pictures"
        roles.notes.append(f"{data} has no test split, so a seeded fifth of each class is set aside as one: {count}.")
    # Under validation only a test set that was given by hand is read, for copies of it to be kept out.
    unscored = roles.test if settings.validation and test_data is not None else None
    if settings.validation:
        score_on_validation(roles, settings.per_class, generator)
    roles.held_out = roles.held_out or roles.validation
    if settings.train_on_held_out and roles.held_out is None:
        raise ValueError("train_on_held_out needs held-out pictures: held_out, or a val/ that is not scored on")
    if settings.per_class is not None:
        roles.train = roles.train.where(roles.train.first_of_each_class(settings.per_class))
    others = [split.pictures for split in (roles.held_out, roles.test) if split is not None]
    preparation = preparation or choose_preparation(roles.train.pictures, others, settings)
    return decode(roles, unscored, settings, preparation, memory, overlap)


@dataclass
class Roles:
    """The pictures in each role, all under one list of classes."""

    notes: list[str]
    train: LabelledPictures
    test: LabelledPictures | None
    validation: LabelledPictures | None
    held_out: LabelledPictures | None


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


def decode(
    roles: Roles,
    unscored: LabelledPictures | None,
    settings: DataSettings,
    preparation: Preparation,
    memory: int,
    overlap: Overlap,
) -> Splits:
    first_pass, added = FirstPass(memory), roles.held_out if settings.train_on_held_out else None
    train = first_pass.read(roles.train if added is None else roles.train + added, preparation)
    test = None if roles.test is None else first_pass.read(roles.test, replace(preparation, centre=settings.test_crop))
    held_out = None if roles.held_out is None else first_pass.read(roles.held_out, preparation)
    hidden = None if unscored is None else first_pass.read(unscored, preparation, keep=False)
    refuse_broken(first_pass.problems)
    if test and roles.test and settings.test_crop < 1:  # a copy is known by its pixels, so it must be prepared alike
        test = test._replace(digests=FirstPass(0).read(roles.test, preparation).digests)
    scored = "validation" if settings.validation else "test"
    if held_out is not None:
        held_out = overlap.by_pixels(held_out, test, "held-out", scored)
        held_out = overlap.by_pixels(held_out, hidden, "held-out", "test")
    if test is not None:
        test = overlap.by_pixels(test, hidden, "validation", "test")
    train = overlap.by_pixels(train, held_out, "training", "held-out", first=len(roles.train))
    train = overlap.by_pixels(train, test, "training", scored)
    train = overlap.by_pixels(train, hidden, "training", "test")
    splits = Splits(train.images, test and test.images, roles.notes, held_out and held_out.images, settings)
    return replace(splits, notes=[*roles.notes, *overlap.notes(), *remarks(splits, first_pass)])


def remarks(splits: Splits, first_pass: FirstPass) -> list[str]:
    notes, preparation = [], splits.preparation
    if splits.held_out is not None:
        use = "trained on too" if splits.trains_on_held_out else "not trained on; see --train-on-held-out"
        notes.append(f"{len(splits.held_out):,} pictures are held out, and {use}.")
    if splits.test is not None and len(unseen := np.setdiff1d(splits.test.labels, splits.train.labels)):
        notes.append(f"These classes have no training pictures: {', '.join(splits.test.classes[n] for n in unseen)}.")
    if first_pass.resized:
        _, height, width = preparation.shape
        how = {"squash": "scaled", "pad": "scaled and padded", "crop": "scaled and cropped"}[preparation.resize]
        notes.append(f"{first_pass.resized:,} pictures were {how} to {width}×{height}; see --image-size and --resize.")
    if preparation.levels is not None and splits.settings.white_level is None:
        black, white = preparation.levels
        notes.append(f"In pictures of over 8 bits, {black:g} is black and {white:g} is white; see --white-level.")
    for name, images in {"training": splits.train, "test": splits.test, "held-out": splits.held_out}.items():
        if isinstance(images, StreamedImageSet):
            reason = "do not fit in memory" if images.pictures.repeatable else "have a random transform"
            notes.append(f"The {name} pictures {reason}, so each batch is read when it is needed.")
    return notes
