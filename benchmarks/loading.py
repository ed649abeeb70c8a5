"""Epochs over a folder of pictures: `load_data` beside torchvision's ImageFolder in a two-worker DataLoader.

python -m benchmarks.loading [--data FOLDER [--image-size N]]
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import skimage.data
import torch
import tyro
from PIL import Image
from torchvision import datasets, transforms

from automl_gym.data import load_data
from benchmarks.timing import print_table

BATCH_SIZE = 128
NO_TEST_SET = (np.zeros((1, 1, 1, 3), np.uint8), [0])  # so that both sides read the same files
# Files, their width and height, and the size that they are read at.
MADE_UP = [(2_000, (32, 32), None), (20_000, (32, 32), None), (600, (500, 375), 224)]

Epoch = Callable[[], int]


def ours(folder: Path, image_size: int | None, memory: int | None = None) -> Epoch:
    images = load_data(folder, NO_TEST_SET, image_size=image_size, resize="crop", memory=memory).train

    def epoch() -> int:
        batches, seen = torch.randperm(len(images)).split(BATCH_SIZE), 0
        for number, batch in enumerate(batches, 1):
            if number < len(batches):
                images.prefetch(batches[number])
            seen += len(images.take(batch))
        return seen

    return epoch


def streamed(folder: Path, image_size: int | None) -> Epoch:
    return ours(folder, image_size, memory=0)


def image_folder(folder: Path, image_size: int | None) -> Epoch:
    """At its best: uint8 batches, bilinear scaling, and workers that live on between epochs."""
    fit = [] if image_size is None else [transforms.Resize(image_size), transforms.CenterCrop(image_size)]
    dataset = datasets.ImageFolder(folder, transforms.Compose([*fit, transforms.PILToTensor()]))
    loader = torch.utils.data.DataLoader(dataset, BATCH_SIZE, shuffle=True, num_workers=2, persistent_workers=True)
    return lambda: sum(len(images) for images, _ in loader)


def measure(name: str, folder: Path, image_size: int | None, rounds: int) -> Iterator[list[str]]:
    """A first epoch counts everything from listing the folder on. The contenders take turns."""
    contenders = {"ImageFolder": image_folder, "`load_data`": ours, "`load_data`, streamed": streamed}
    times: dict[str, list[tuple[float, float]]] = {label: [] for label in contenders}
    counts = set()
    for _ in range(rounds):
        for label, prepare in contenders.items():
            start = time.perf_counter()
            epoch = prepare(folder, image_size)
            counts.add(epoch())
            middle = time.perf_counter()
            epoch()
            times[label].append((middle - start, time.perf_counter() - middle))
            del epoch
    if len(counts) != 1:
        raise ValueError(f"the loaders found different numbers of pictures in {folder}: {sorted(counts)}")
    medians = {
        label: [statistics.median(column) for column in zip(*rows, strict=True)] for label, rows in times.items()
    }
    for label, taken in medians.items():
        pairs = zip(taken, medians["ImageFolder"], strict=True)
        yield [name, label, *(f"{seconds:.3f} s ({peer / seconds:.2f}×)" for seconds, peer in pairs)]


def write_jpegs(folder: Path, count: int, size: tuple[int, int]) -> None:
    photograph, generator = Image.fromarray(skimage.data.astronaut()), np.random.default_rng(0)
    for number in range(count):
        left, top = generator.integers(np.subtract(photograph.size, size)).tolist()
        (path := folder / str(number % 10) / f"{number}.jpg").parent.mkdir(exist_ok=True)
        photograph.crop((left, top, left + size[0], top + size[1])).save(path, quality=90)


def made_up_rows(rounds: int) -> Iterator[list[str]]:
    for count, size, image_size in MADE_UP:
        with tempfile.TemporaryDirectory() as folder:
            write_jpegs(Path(folder), count, size)
            yield from measure(f"{count:,} JPEGs of {size[0]}×{size[1]}", Path(folder), image_size, rounds)


def main(data: Path | None = None, image_size: int | None = None, rounds: int = 3) -> None:
    """Times `data`, a folder of class folders, or else folders of JPEGs made for the purpose."""
    torch.set_num_threads(2)
    rows = made_up_rows(rounds) if data is None else measure("/".join(data.parts[-2:]), data, image_size, rounds)
    print_table(["Folder", "Loader", "First epoch", "Later epochs"], rows)


if __name__ == "__main__":
    tyro.cli(main)
