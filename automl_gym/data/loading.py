"""From whatever the user has to a training set, a test set and held-out pictures."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import psutil

from .decoding import FirstPass
from .finding import BUILT_IN
from .image_set import StreamedImageSet
from .labelled import Found
from .overlap import Overlap
from .preparation import Preparation
from .reading import refuse_broken
from .roles import Roles, divide, gather
from .settings import DataSettings, Layout, Resize
from .sizing import choose_preparation, given_size
from .splits import Splits

MAX_DEFAULT_MEMORY = 4 * 2**30  # a container's or a batch job's own limit does not show in the free memory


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
        train = train.where(np.arange(len(train)) < splits.first_held_out_row)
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
    overlap = Overlap(settings.allow_overlap)
    roles = gather(data, test_data, held_out, settings.layout, memory, overlap)
    divide(roles, data if isinstance(data, str | os.PathLike) else None, settings, np.random.default_rng(seed))
    others = [split.pictures for split in (roles.held_out, roles.test) if split is not None]
    preparation = preparation or choose_preparation(roles.train.pictures, others, settings)
    return decode(roles, settings, preparation, memory, overlap)


def decode(roles: Roles, settings: DataSettings, preparation: Preparation, memory: int, overlap: Overlap) -> Splits:
    first_pass, added = FirstPass(memory), roles.held_out if settings.train_on_held_out else None
    train = first_pass.read(roles.train if added is None else roles.train + added, preparation)
    test = None if roles.test is None else first_pass.read(roles.test, replace(preparation, centre=settings.test_crop))
    held_out = None if roles.held_out is None else first_pass.read(roles.held_out, preparation)
    refuse_broken(first_pass.problems)
    # Copies are known by their pixels, so all that is compared is read, and prepared alike.
    hidden = FirstPass(0).read(roles.unscored, preparation) if roles.unscored and not settings.allow_overlap else None
    if test and roles.test and settings.test_crop < 1:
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
