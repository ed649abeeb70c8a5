"""A `Dataset` or `DatasetDict` of Hugging Face's `datasets`, which is imported only by those who pass one."""

import io
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from .folders import role_of
from .labelled import Found, LabelledPictures
from .objects import numbered
from .pictures import Pictures
from .reading import opened

UNLABELLED = -1


@dataclass(frozen=True)
class ColumnPictures(Pictures):
    """Some rows of a dataset whose one column holds undecoded pictures, as bytes or paths."""

    column: Any
    rows: np.ndarray
    argument: str

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, indices: np.ndarray) -> ColumnPictures:
        return replace(self, rows=self.rows[indices])

    def open(self, index: int) -> AbstractContextManager[Image.Image]:
        row = int(self.rows[index])
        [cell] = self.column[row].values()
        if cell["bytes"] is None:
            return opened(cell["path"])
        return opened(io.BytesIO(cell["bytes"]), name=f"{self.argument}[{row}]")

    def origins(self) -> list[Hashable]:
        return [(id(self.column), row) for row in self.rows.tolist()]


def is_hugging_face(data: Any) -> bool:
    return type(data).__module__.startswith("datasets.") and hasattr(data, "cast_column")


def from_hugging_face(data: Any, argument: str) -> Found:
    if not isinstance(data, Mapping):
        if (split := read_split(data, argument)) is None:
            raise ValueError(f"{argument} has no labelled pictures")
        return Found(split)
    splits = {role_of(name): read_split(data[name], f"{argument}[{name!r}]") for name in data if role_of(name)}
    if len(splits) < sum(role_of(name) is not None for name in data) or not splits.get("train"):
        raise ValueError(f"{argument} has the splits {', '.join(data)}: pass one as data and one as test_data")
    return Found.of_splits({str(role): split for role, split in splits.items() if split is not None})


def read_split(dataset: Any, argument: str) -> LabelledPictures | None:
    """None for a split whose labels are withheld."""
    import datasets

    if not isinstance(dataset, datasets.Dataset):
        raise ValueError(f"{argument} is streamed, and so has no length: load it without streaming=True")
    if dataset.format["type"] == "custom":
        raise ValueError(f"{argument} has a transform, which would not be applied: use its map(), or with_format(None)")
    features, dataset = dataset.features, dataset.with_format(None)
    pictures = [name for name, feature in features.items() if isinstance(feature, datasets.Image)]
    labels = [name for name, feature in features.items() if isinstance(feature, datasets.ClassLabel)]
    labels = [name for name in ("label", "labels") if name in features] or labels or list(features.keys() - pictures)
    if len(pictures) != 1 or len(labels) != 1:
        raise ValueError(
            f"{argument} must have one Image column and one label column, but has {', '.join(features)}: "
            "choose them with its select_columns()"
        )
    values = list(dataset[labels[0]])
    if all(value in (UNLABELLED, None) for value in values):
        return None
    numbers, names = numbered(values, len(values), argument)
    column = dataset.select_columns(pictures).cast_column(pictures[0], datasets.Image(decode=False))
    names = names or tuple(getattr(features[labels[0]], "names", ())) or None
    return LabelledPictures(ColumnPictures(column, np.arange(len(values)), argument), numbers, names)
