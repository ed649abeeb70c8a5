"""`auto` beside the fixed policies on real sets, with held-out pictures and without. Run it again to resume.

python -m benchmarks.accuracy --data DIR --out FOLDER      DIR holds signs/, eurosat/, cifar10/ and clothing/
"""

from pathlib import Path
from typing import Any, Literal, get_args

import loky
import tyro

from automl_gym.experiments import compare
from automl_gym.report.summary import Runs, mean_of, paired_difference
from automl_gym.runs import read_run
from benchmarks.timing import print_table
from benchmarks.variants import write_cifar, write_clothing

Row = Literal["signs", "eurosat", "cifar4k-20", "cifar4k-100", "clothing", "tag", "inverted"]
Column = Literal["none", "trivial", "random", "auto", "auto-without-val"]
ROWS, COLUMNS = get_args(Row), get_args(Column)
*FIXED, WITH_VAL, WITHOUT_VAL = COLUMNS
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


def train(options: dict[str, Any]) -> None:
    compare(**options, seeds=1, workers=1, resume=True)


def finished_runs(folder: Path) -> Runs:
    results = (read_run(each.parent).result for each in sorted(folder.glob("seed-*/result.json")))
    return [run for result in results for run in result["runs"]]


def describe(row: Path) -> list[str]:
    """Each mean has its number of seeds. `auto` also has its gap to the best fixed policy, on the seeds of both."""
    runs = {column: found for column in COLUMNS if (found := finished_runs(row / column))}
    means = {column: 100 * mean_of(found, "test_accuracy") for column, found in runs.items()}
    texts = {column: f"{means[column]:.1f} ({len(found)})" for column, found in runs.items()}
    if best := max(runs.keys() & FIXED, key=means.get, default=None):
        for column in runs.keys() - FIXED:
            if gap := paired_difference(runs[column], runs[best]):
                margin = f" ± {100 * (gap['interval'][1] - gap['mean']):.1f}" if gap["interval"] else ""
                texts[column] += f", {100 * gap['mean']:+.1f}{margin}"
    return [row.name, *(texts.get(column, "") for column in COLUMNS)]


def main(
    data: Path,
    out: Path,
    rows: tuple[Row, ...] = ROWS,
    columns: tuple[Column, ...] = COLUMNS,
    seeds: tuple[int, ...] = (0, 1, 2, 3),
    workers: int = 2,
) -> None:
    """Trains those `rows` and `columns`, and prints all that `out` then holds. Each worker takes one core."""
    if not (made := out / "data").exists():
        write_cifar(data / "cifar10", unfinished := out / "unfinished")
        write_clothing(data / "clothing", unfinished / "clothing")
        unfinished.rename(made)
    table = cells(data, made)
    jobs = [
        options | {"seed": seed, "out": out / row / column / f"seed-{seed}"}
        for seed in seeds
        for (row, column), options in table.items()
        if column in columns and row in rows
    ]
    with loky.ProcessPoolExecutor(workers, env={"OMP_NUM_THREADS": "1"}) as pool:
        list(pool.map(train, jobs))
    print_table(["Accuracy (%)", *COLUMNS], (describe(out / row) for row in ROWS))


if __name__ == "__main__":
    tyro.cli(main)
