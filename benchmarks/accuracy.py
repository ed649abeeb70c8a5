"""`auto` beside the fixed policies on real sets, with held-out pictures and without. Run it again to resume.

python -m benchmarks.accuracy --data DIR --out FOLDER      DIR holds signs/, eurosat/, cifar10/ and clothing/
"""

from pathlib import Path
from typing import Any

import loky
import tyro

from automl_gym.experiments import compare
from automl_gym.report.summary import mean_of, paired_difference
from benchmarks.timing import print_table
from benchmarks.variants import write_cifar, write_clothing

FIXED = ("none", "trivial", "random")
WITH_VAL, WITHOUT_VAL = "auto", "auto-without-val"
FINE_TUNING = {"model": "resnet18", "pretrained": True, "image_size": 96, "resize": "crop", "batch_size": 32}


def cells(data: Path, made: Path) -> dict[tuple[str, str], dict[str, Any]]:
    """The options of `compare` by row and column. All of a row's columns train on the same pictures."""
    misleading = {"epochs": 20, "train_on_held_out": True}
    rows = {  # the folder, its options, and the same pictures with none held out
        "cifar4k-100": (made / "plain", {}, made / "plain/train"),
        "signs": (data / "signs", {"image_size": 32}, data / "signs/train"),
        "clothing": (
            made / "clothing",
            FINE_TUNING | {"epochs": 10, "train_on_held_out": True},
            data / "clothing/train",
        ),
        "eurosat": (data / "eurosat", {"image_size": 32}, data / "eurosat/train"),
        "cifar4k-20": (made / "plain", {"epochs": 20}, made / "plain/train"),
        "tag": (made / "tag", misleading, None),
        "inverted": (made / "inverted", misleading, None),
    }
    table = {}
    for row, (folder, options, alone) in rows.items():
        table |= {(row, agent): options | {"data": str(folder), "methods": [agent]} for agent in (WITH_VAL, *FIXED)}
        if alone:
            pictures = {"data": str(alone), "test": str(folder / "test"), "train_on_held_out": False}
            table[row, WITHOUT_VAL] = table[row, WITH_VAL] | pictures
    return table


def train(options: dict[str, Any]) -> list[dict[str, Any]]:
    return compare(**options, workers=1, resume=True)["runs"]


def describe(row: str, runs: dict[tuple[str, str], list[dict[str, Any]]]) -> list[str]:
    def mean(column: str) -> float:
        return mean_of(runs[row, column], "test_accuracy")

    def against_best(column: str) -> str:
        if (row, column) not in runs:
            return ""
        gap = paired_difference(runs[row, column], runs[row, max(FIXED, key=mean)])
        margin = f" ± {100 * (gap['interval'][1] - gap['mean']):.1f}" if gap["interval"] else ""
        return f"{100 * mean(column):.1f} ({100 * gap['mean']:+.1f}{margin})"

    return [row, *(f"{100 * mean(column):.1f}" for column in FIXED), *map(against_best, (WITH_VAL, WITHOUT_VAL))]


def main(data: Path, out: Path, seeds: int = 4, workers: int = 2) -> None:
    """Each of the `workers` takes one core. They share the GPU, if there is one."""
    if not (made := out / "data").exists():
        write_cifar(data / "cifar10", unfinished := out / "unfinished")
        write_clothing(data / "clothing", unfinished / "clothing")
        unfinished.rename(made)
    table = cells(data, made)
    jobs = [options | {"seeds": seeds, "out": out / "-".join(cell)} for cell, options in table.items()]
    with loky.ProcessPoolExecutor(workers, env={"OMP_NUM_THREADS": "1"}) as pool:
        runs = dict(zip(table, pool.map(train, jobs), strict=True))
    rows = dict.fromkeys(row for row, _ in table)
    print_table(["Accuracy (%)", *FIXED, WITH_VAL, WITHOUT_VAL], (describe(row, runs) for row in rows))


if __name__ == "__main__":
    tyro.cli(main)
