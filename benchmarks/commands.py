"""What the commands cost beyond their work: starting, watching a training, and handing out tasks."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from automl_gym.runs import open_executor, read_run
from benchmarks.timing import print_table

COMPANIONS = "import torch, torchvision, numba, pettingzoo"
FIRST_STEP = """
import os, sys
from automl_gym.cli import main
from automl_gym.experiments import training
advance = training.Training.advance
training.Training.advance = lambda self: (advance(self), os._exit(0))
main(sys.argv[1:])
"""
# Prints the seconds of the whole training loop, with its log, scores, Grad-CAM and checkpoints.
TIMED_LOOP = """
import sys, time
from automl_gym.cli import main
from automl_gym.experiments import recording
def train(*arguments, train=recording.train):
    started = time.perf_counter()
    yield from train(*arguments)
    print(time.perf_counter() - started)
recording.train = train
main(sys.argv[1:])
"""
JOBS = {
    "augment": "--epochs 2",
    "compare": "--epochs 2 --seeds 1 --workers 1",
    "fit": "--steps 50",
    "search": "--budget 2 --steps 25 --workers 1 --max-mult-adds 5.5G",
}
TASKS = 1000


def python(*words: object, cwd: str) -> tuple[float, str]:
    """The seconds that a new interpreter takes, and what it prints."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, words)], cwd=cwd, check=True, capture_output=True, text=True)
    return time.perf_counter() - started, done.stdout


def starting(scratch: str, rounds: int) -> Iterator[tuple[str, str]]:
    contenders = {
        "`--help`": ("-m", "automl_gym", "--help"),
        "`augment --help`": ("-m", "automl_gym", "augment", "--help"),
        "Importing torch, torchvision, Numba and PettingZoo": ("-c", f"{COMPANIONS}, os; os._exit(0)"),
        "`augment`, to the end of its first step": ("-c", FIRST_STEP, "augment"),
    }
    times = [[python(*words, cwd=scratch)[0] for words in contenders.values()] for _ in range(rounds)]
    medians = [statistics.median(column) for column in zip(*times, strict=True)]
    yield from ((name, f"{seconds:.2f} s") for name, seconds in zip(contenders, medians, strict=True))
    yield "First step over importing", f"{medians[3] / medians[2]:.2f}×"


def outside_training(scratch: str) -> Iterator[tuple[str, str]]:
    for command, options in JOBS.items():
        seconds, _ = python("-m", "automl_gym", command, *options.split(), "--out", command, cwd=scratch)
        result = read_run(Path(scratch, command)).result
        trained = sum(run["train_seconds"] for run in result.get("runs", [result]))
        yield f"`{command}`, from start to exit, less its training", f"{seconds - trained:.1f} s"
    yield "`report`", f"{python('-m', 'automl_gym', 'report', 'augment', cwd=scratch)[0]:.1f} s"


def watching(scratch: str) -> Iterator[tuple[str, str]]:
    _, printed = python(
        "-c", TIMED_LOOP, *["augment", "--agent", "random", "--epochs", 40, "--out", "loop"], cwd=scratch
    )
    share = float(printed.split()[0]) / read_run(Path(scratch, "loop")).result["train_seconds"] - 1
    yield "Log, scores and Grad-CAM over training, `--agent random`", f"{share:.1%}"


def handing_out(scheduler: str | None) -> Iterator[tuple[str, str]]:
    for name, address in {"the process pool": None, **({"Dask": scheduler} if scheduler else {})}.items():
        with open_executor(2, address) as executor:
            list(executor.map(time.sleep, [0.1] * 2))
            started = time.perf_counter()
            list(executor.map(abs, range(TASKS)))
            yield f"An empty task through {name}", f"{(time.perf_counter() - started) / TASKS * 1e3:.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scheduler", help="the address of a Dask scheduler to time too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts = starting(scratch, options.rounds), watching(scratch), handing_out(options.scheduler)
        print_table(["What", "Cost"], (row for part in (*parts, outside_training(scratch)) for row in part))


if __name__ == "__main__":
    main()
