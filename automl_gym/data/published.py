"""The paper's data sets and the real tasks', by name, from a folder in a layout that they are published in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import annotated, cifar, cuts
from .folders import find_in_folder, subfolders, usual_splits
from .labelled import Found
from .settings import Layout


class Archive(NamedTuple):
    folder: str  # the name that it unpacks to
    marker: str  # a file in it, by which it is recognised
    read: Callable[[Path], Found]


class Published(NamedTuple):
    archives: list[Archive]
    downloader: str | None = None  # a class of torchvision.datasets
    cut: Callable[[Found], Found] | None = None


CIFAR10 = Published(
    [
        Archive("cifar-10-batches-bin", "data_batch_1.bin", partial(cifar.read_binary, cifar.CIFAR10)),
        Archive("cifar-10-batches-py", "data_batch_1", partial(cifar.read_python, "CIFAR10")),
    ],
    "CIFAR10",
)
PUBLISHED = {
    "cifar10": CIFAR10,
    "cifar100": Published(
        [
            Archive("cifar-100-binary", "train.bin", partial(cifar.read_binary, cifar.CIFAR100)),
            Archive("cifar-100-python", "meta", partial(cifar.read_python, "CIFAR100")),
        ],
        "CIFAR100",
    ),
    "imagenet": Published(
        [
            Archive("imagenet", "ILSVRC2012_devkit_t12/data/meta.mat", annotated.read_imagenet_with_devkit),
            Archive("imagenet", "LOC_val_solution.csv", annotated.read_imagenet_from_kaggle),
        ]
    ),
    "cub": Published([Archive("CUB_200_2011", "train_test_split.txt", annotated.read_cub)]),
    "cars": Published([Archive("stanford_cars", "devkit/cars_meta.mat", annotated.read_cars)]),
    "aircraft": Published(
        [Archive("fgvc-aircraft-2013b", "data/variants.txt", annotated.read_aircraft)], "FGVCAircraft"
    ),
    "cifar4k": CIFAR10._replace(cut=cuts.cut_cifar4k),
    "signs": Published(
        [Archive(at, "00000/00000_00000.ppm", find_in_folder) for at in ("gtsrb/GTSRB/Training", "GTSRB/Training")],
        "GTSRB",
        cuts.cut_signs,
    ),
    "eurosat": Published(
        [Archive(at, "Forest/Forest_1.jpg", find_in_folder) for at in ("eurosat/2750", "2750", "EuroSAT_RGB")],
        "EuroSAT",
        cuts.cut_eurosat,
    ),
    "clothing": Published([], cut=cuts.cut_clothing),
}
UNPACKS_TO = {"cifar4k": "cifar10", "clothing": "clothing-dataset-small"}


def find_published(name: str, folder: Path, layout: Layout) -> Found:
    cut = PUBLISHED[name].cut
    return find_whole(name, folder, layout) if cut is None else cut(find_whole(name, folder, "auto"))


def find_whole(name: str, folder: Path, layout: Layout) -> Found:
    """Looks in the folder and one level down for the set, then for a copy in class folders, and then downloads it."""
    published = PUBLISHED[name]
    if found := read_archive(published, folder):
        return found
    places = [folder / name, folder / UNPACKS_TO.get(name, name), folder]
    if copy := next((place for place in places if place.is_dir() and "train" in usual_splits(subfolders(place))), None):
        found = find_in_folder(copy, layout)
        if found.test is not None:  # a held-out split would pass for the published one
            return found
    elif published.downloader is not None:
        download(published.downloader, folder)
        if found := read_archive(published, folder):
            return found
    expected = [*dict.fromkeys(archive.marker for archive in published.archives), "train/ and test/ or val/ by class"]
    raise FileNotFoundError(f"{folder} does not hold {name}: expected {', or '.join(expected)}")


def read_archive(published: Published, folder: Path) -> Found | None:
    for archive in published.archives:
        for candidate in (folder, folder / archive.folder):
            if (candidate / archive.marker).is_file():
                try:
                    return archive.read(candidate)
                except (KeyError, IndexError) as error:
                    raise ValueError(f"the annotations in {candidate} are incomplete: no entry {error}") from error
    return None


def download(downloader: str, folder: Path) -> None:
    import torchvision

    try:
        getattr(torchvision.datasets, downloader)(folder, download=True)
    except (OSError, RuntimeError) as error:
        raise OSError(f"{folder} does not hold {downloader}, and it could not be downloaded: {error}") from error
