"""The files of a run's folder, and reading them back."""

import itertools
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .storage import load_json, parse_json, unstamp

SETTINGS = "settings.json"
LOG = "log.jsonl"
CHECKPOINT = "checkpoint.pt"
RESULT = "result.json"
REPORT = "report.html"
LOCK = ".lock"
SETTINGS_VERSION = 2


class Result(dict[str, Any]):
    """What a run's result.json holds. `folder` is the run's."""

    def __init__(self, content: Mapping[str, Any], folder: Path) -> None:
        super().__init__(content)
        self.folder = folder


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """What a run has written so far. `result` is None until it has finished."""

    folder: Path
    command: str
    settings: dict[str, Any]
    log: list[dict[str, Any]]
    result: dict[str, Any] | None


def read_run(folder: str | Path) -> RunRecord:
    """Reads a run's folder, whether the run is finished, stopped or still going."""
    folder = Path(folder)
    if not (folder / SETTINGS).is_file():
        raise FileNotFoundError(f"{folder} holds no run: it has no {SETTINGS}")
    stored = load_json(folder / SETTINGS, kind="settings", version=SETTINGS_VERSION)
    return RunRecord(
        folder=folder,
        command=stored["command"],
        settings=stored["settings"],
        log=read_log(folder),
        result=read_result(folder),
    )


def read_log(folder: Path) -> list[dict[str, Any]]:
    path = folder / LOG
    # What follows the last newline is a record that is still being written, or that a crash cut short.
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [unstamp(parse_json(line, path), path, "log", 1) for line in lines]


def read_result(folder: Path) -> Result | None:
    return Result(load_json(folder / RESULT, kind="result"), folder) if (folder / RESULT).exists() else None


def make_fresh_folder(command: str) -> Path:
    """Makes runs/COMMAND-DATE-TIME, with a number after it where runs start in the same second."""
    first = folder = Path("runs") / f"{command}-{time.strftime('%Y%m%d-%H%M%S')}"
    first.parent.mkdir(exist_ok=True)
    numbers = itertools.count(2)
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = first.with_name(f"{first.name}-{next(numbers)}")
        else:
            return folder
