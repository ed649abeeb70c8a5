import itertools

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def write_flat():
    """Writes a picture of one grey level, by which a test can tell it from the others."""

    def write(path, level, size=(8, 8)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((*size, 3), level, np.uint8)).save(path, format="PNG")

    return write


@pytest.fixture
def write_marked(tmp_path):
    """Writes pictures under tmp_path that are not blank, each known by its first pixel: 0, 1, 2 and so on."""
    levels = itertools.count()

    def write(*names):
        for name in names:
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.array([[next(levels), 255]], np.uint8)).save(path, format="PNG")
        return tmp_path

    return write


@pytest.fixture
def listing():
    """The (grey level, class name) of each image in a set."""

    def describe(images):
        levels = images.take(range(len(images)))[:, 0, 0, 0].tolist()
        return [(level, images.classes[label]) for level, label in zip(levels, images.labels.tolist(), strict=True)]

    return describe
