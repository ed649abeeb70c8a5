"""The built-in set: scikit-learn's handwritten digits, painted on crops of scikit-image's photographs."""

import functools
from importlib import metadata, resources
from pathlib import Path

import numpy as np
from PIL import Image

from .labelled import Found, LabelledPictures
from .pictures import ArrayPictures
from .reading import read_image

SIDE = 32
TRAINING_DIGITS = 1000  # of 1,797
TRAINING_WIDTH = 0.6  # training crops come from the left of each photograph, test crops from the right
PHOTOGRAPHS = ("astronaut.png", "chelsea.png", "coffee.png", "ihc.png", "motorcycle_left.png", "rocket.jpg")
CLASSES = tuple("0123456789")


def digits_on_photographs() -> Found:
    """1,000 training and 797 test images of 32×32, always the same, with no digit or crop in both."""
    notes = ["The data is scikit-learn's handwritten digits, painted on crops of scikit-image's photographs."]
    if Path("digits").is_dir():
        notes.append("To use the folder of the same name, write ./digits.")
    return Found(*painted_splits(), notes)


@functools.cache
def painted_splits() -> tuple[LabelledPictures, LabelledPictures]:
    pixels, labels = handwritten_digits()
    strokes = np.rint(pixels * (255 / 16)).astype(np.uint8)
    left, right = zip(*map(divided_photograph, PHOTOGRAPHS), strict=True)
    generator = np.random.default_rng(0)

    def split(part: slice, photographs: tuple[np.ndarray, ...]) -> LabelledPictures:
        images = np.stack([paint(digit, random_crop(photographs, generator), generator) for digit in strokes[part]])
        return LabelledPictures(ArrayPictures.of(images), labels[part], CLASSES)

    return split(slice(TRAINING_DIGITS), left), split(slice(TRAINING_DIGITS, None), right)


def handwritten_digits() -> tuple[np.ndarray, np.ndarray]:
    """What `sklearn.datasets.load_digits` gives, read from its file: importing scikit-learn takes over a second."""
    path = metadata.distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    table = np.loadtxt(str(path), np.int64, delimiter=",")
    return table[:, :-1].reshape(-1, 8, 8), table[:, -1]


def divided_photograph(name: str) -> list[np.ndarray]:
    """Its left and right parts, at half size."""
    halved = np.asarray(Image.fromarray(read_image(str(resources.files("skimage") / "data" / name))).reduce(2))
    return np.hsplit(halved, [int(halved.shape[1] * TRAINING_WIDTH)])


def random_crop(photographs: tuple[np.ndarray, ...], generator: np.random.Generator) -> np.ndarray:
    photograph = photographs[generator.integers(len(photographs))]
    top, left = generator.integers(np.array(photograph.shape[:2]) - SIDE + 1)
    return photograph[top : top + SIDE, left : left + SIDE]


def paint(digit: np.ndarray, background: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """uint8 `[32, 32, 3]`: an 8×8 digit at a drawn size, slant and place, in an ink that stands out."""
    size = int(generator.integers(18, 29))
    stroke = Image.fromarray(digit).resize((size, size), Image.Resampling.BICUBIC)
    stroke = stroke.rotate(generator.uniform(-20, 20), Image.Resampling.BILINEAR)
    # Each channel of the ink lies on the far side of mid-grey from the background's.
    distance = generator.integers(0, 100, size=3)
    ink = np.where(background.mean(axis=(0, 1)) < 128, 255 - distance, distance)
    left, top = generator.integers(SIDE - size + 1, size=2).tolist()
    picture = Image.fromarray(background)
    picture.paste(tuple(ink.tolist()), (left, top), stroke)
    return np.asarray(picture)
