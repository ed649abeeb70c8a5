"""`load_data`'s options that are plain values. The command line is derived from them."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

MAX_IMAGE_SIZE = 4096
Resize = Literal["whole", "squash", "pad", "crop"]
Layout = Literal["auto", "plain"]


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    per_class: int | None = None
    """Keep only the first training images of each class, by file name."""
    image_size: int | tuple[int, int] | None = None
    """A square's side, or a height and a width. By default the pictures' own size, or one near their proportions."""
    resize: Resize = "whole"
    """How a picture gets that size. whole is squash, or pad if the pictures' proportions vary much; crop cuts."""
    test_crop: float = 1.0
    """The central share of each side that is kept of a picture that is scored on. The papers' is 0.875."""
    white_level: int | None = None
    """The value that is white in files of over 8 bits, such as 4095. By default measured on the training set."""
    layout: Layout = "auto"
    """auto tells splits from classes by the folders' structure. plain knows train/ with test/ or val/, and no more."""
    validation: bool = False
    """Score on val/, or on training images that are not trained on, in place of the test set: for choosing settings."""
    train_on_held_out: bool = False
    """Train on the held-out pictures (val/, where there is a test/ too) as well."""
    allow_overlap: bool = False
    """Train on pictures that are also in the test set, which flatters the score. By default they are left out."""

    def data_options(self) -> dict[str, Any]:
        """These settings alone, without a subclass's, as keywords for `load_data`."""
        return {field.name: getattr(self, field.name) for field in fields(DataSettings)}

    def __post_init__(self) -> None:
        for name in ("per_class", "white_level"):
            if (value := getattr(self, name)) is not None and not _is_count(value):
                raise ValueError(f"{name} must be a whole number, at least 1, got {value!r}")
        if not (isinstance(self.test_crop, Real) and 0 < self.test_crop <= 1):
            raise ValueError(f"test_crop must be above 0 and at most 1, got {self.test_crop!r}")
        size = self.image_size
        sides = size if isinstance(size, tuple | list) and len(size) == 2 else [size]
        if size is not None and not all(_is_count(side, MAX_IMAGE_SIZE) for side in sides):
            raise ValueError(f"image_size must be one or two whole numbers from 1 to {MAX_IMAGE_SIZE}, got {size!r}")
        for name, kind in {"resize": Resize, "layout": Layout}.items():
            if getattr(self, name) not in get_args(kind):
                raise ValueError(f"{name} must be one of {', '.join(get_args(kind))}, got {getattr(self, name)!r}")


def _is_count(value: object, most: float = float("inf")) -> bool:
    return isinstance(value, Integral) and 1 <= int(value) <= most
