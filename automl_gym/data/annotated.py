"""Published sets whose labels are in annotation files beside the pictures."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .folders import required_classes
from .labelled import Found, LabelledPictures


def read_cub(folder: Path) -> Found:
    files, numbers, is_train, names = (
        read_pairs(folder / f"{name}.txt") for name in ("images", "image_class_labels", "train_test_split", "classes")
    )

    def split(flag: str) -> LabelledPictures:
        rows = ((file, names[numbers[key]]) for key, file in files.items() if is_train[key] == flag)
        return listed(folder / "images", rows, list(names.values()))

    return Found(split("1"), split("0"))


def read_aircraft(folder: Path) -> Found:
    """The 100 variants, trained on the published `trainval`."""
    data = folder / "data"

    def split(name: str) -> LabelledPictures:
        rows = ((f"{key}.jpg", variant) for key, variant in read_pairs(data / f"images_variant_{name}.txt").items())
        return listed(data / "images", rows, read_lines(data / "variants.txt"))

    return Found(split("trainval"), split("test"))


def read_cars(folder: Path) -> Found:
    classes = read_mat(folder / "devkit" / "cars_meta.mat", "class_names").tolist()

    def split(pictures: str, annotations: Path) -> LabelledPictures:
        rows = ((str(row["fname"]), classes[row["class"] - 1]) for row in read_mat(annotations, "annotations"))
        return listed(folder / pictures, rows, classes)

    return Found(
        split("cars_train", folder / "devkit" / "cars_train_annos.mat"),
        split("cars_test", folder / "cars_test_annos_withlabels.mat"),
    )


def read_imagenet_with_devkit(folder: Path) -> Found:
    """`train/<WordNet id>/`, and `val/` either flat, as published, or sorted into class folders."""
    devkit = folder / "ILSVRC2012_devkit_t12" / "data"
    notes: list[str] = []
    train = required_classes(folder / "train", notes)
    if not (folder / "val" / "ILSVRC2012_val_00000001.JPEG").exists():
        return Found(train, required_classes(folder / "val", notes), notes)
    names = {int(row["ILSVRC2012_ID"]): str(row["WNID"]) for row in read_mat(devkit / "meta.mat", "synsets")}
    truth = read_lines(devkit / "ILSVRC2012_validation_ground_truth.txt")
    rows = [(f"ILSVRC2012_val_{place:08d}.JPEG", names[int(number)]) for place, number in enumerate(truth, 1)]
    return Found(train, listed(folder / "val", rows), notes)


def read_imagenet_from_kaggle(folder: Path) -> Found:
    pictures = folder / "ILSVRC" / "Data" / "CLS-LOC"
    notes: list[str] = []
    train = required_classes(pictures / "train", notes)
    solution = csv.DictReader(read_lines(folder / "LOC_val_solution.csv"))
    rows = [(f"{row['ImageId']}.JPEG", row["PredictionString"].split()[0]) for row in solution]
    return Found(train, listed(pictures / "val", rows), notes)


def listed(folder: Path, rows: Iterable[tuple[str, str]], classes: Sequence[str] | None = None) -> LabelledPictures:
    """From (file name, class name) pairs, sorted by file name."""
    return LabelledPictures.of_files([(str(folder / file), name) for file, name in sorted(rows)], classes)


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def read_pairs(path: Path) -> dict[str, str]:
    """Each line's first word, and the rest of the line."""
    return {key: value for key, _, value in (line.partition(" ") for line in read_lines(path))}


def read_mat(path: Path, variable: str) -> Any:
    import scipy.io

    with path.open("rb") as file:
        return scipy.io.loadmat(file, squeeze_me=True)[variable]
