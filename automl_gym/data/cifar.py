"""CIFAR-10 and CIFAR-100, in either of their published versions."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from .labelled import Found, LabelledPictures
from .pictures import ArrayPictures

IMAGE_BYTES = 3 * 32 * 32


class BinaryLayout(NamedTuple):
    train: tuple[str, ...]
    test: tuple[str, ...]
    names: str
    label_bytes: int  # before each image; the last is the class


CIFAR10 = BinaryLayout(tuple(f"data_batch_{n}.bin" for n in range(1, 6)), ("test_batch.bin",), "batches.meta.txt", 1)
CIFAR100 = BinaryLayout(("train.bin",), ("test.bin",), "fine_label_names.txt", 2)


def read_binary(layout: BinaryLayout, folder: Path) -> Found:
    classes = tuple((folder / layout.names).read_text(encoding="utf-8").split())

    def split(files: tuple[str, ...]) -> LabelledPictures:
        records = np.concatenate([read_records(folder / name, layout.label_bytes + IMAGE_BYTES) for name in files])
        images = records[:, layout.label_bytes :].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        labels = records[:, layout.label_bytes - 1].astype(np.int64)
        return LabelledPictures(ArrayPictures.of(images), labels, classes)

    return Found(split(layout.train), split(layout.test))


def read_records(path: Path, record_bytes: int) -> np.ndarray:
    content = np.fromfile(path, np.uint8)
    if not content.size or content.size % record_bytes:
        raise ValueError(f"{path} is damaged: {content.size:,} bytes are no whole number of images")
    return content.reshape(-1, record_bytes)


def read_python(dataset: str, folder: Path) -> Found:
    """This version is made of pickles, which torchvision opens only if their checksums are the published ones."""
    import torchvision

    def split(train: bool) -> LabelledPictures:
        try:
            part = getattr(torchvision.datasets, dataset)(folder.absolute().parent, train=train)
        except RuntimeError as error:
            raise ValueError(f"{folder} is not the published {dataset}: a file is missing or has changed") from error
        return LabelledPictures(ArrayPictures.of(part.data), np.array(part.targets, np.int64), tuple(part.classes))

    return Found(split(train=True), split(train=False))
