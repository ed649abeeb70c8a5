"""A training's log as curves, as a spreadsheet, and for TensorBoard."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from automl_gym.runs import read_run, save_csv

LOG_CSV, TENSORBOARD = "log.csv", "tensorboard"

Log = list[dict[str, Any]]


def curve(log: Log, name: str) -> tuple[list[float], list[Any]]:
    """The epochs at which `name` was logged, and its values."""
    records = [record for record in log if record.get(name) is not None]
    return [record["epoch"] for record in records], [record[name] for record in records]


def scalars(record: Mapping[str, Any]) -> dict[str, float]:
    """A record's numbers. Those of a group get its name in front, as in op_share/rotate."""
    found: dict[str, float] = {}
    for name, value in record.items():
        if isinstance(value, Mapping):
            found |= {f"{name}/{part}": number for part, number in scalars(value).items()}
        elif isinstance(value, int | float):
            found[name] = value
    return found


def save_log_csv(folder: Path, log: Log) -> None:
    rows = list(map(scalars, log))
    save_csv(folder / LOG_CSV, list(dict.fromkeys(["step", "epoch", *(name for row in rows for name in row)])), rows)


def summary_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise ModuleNotFoundError("--tensorboard needs TensorBoard: pip install tensorboard") from error
    return SummaryWriter


@contextmanager
def open_tensorboard(folder: Path, *, enabled: bool) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yields a function that writes a record. The events start again from the run's log, so no step stands twice."""
    if not enabled:
        yield lambda record: None
        return
    for earlier in (folder / TENSORBOARD).glob("events.out.tfevents.*.automl-gym"):
        earlier.unlink()
    with summary_writer()(folder / TENSORBOARD, flush_secs=10, filename_suffix=".automl-gym") as writer:

        def write(record: Mapping[str, Any]) -> None:
            for name, value in scalars(record).items():
                if name != "step":
                    writer.add_scalar(name, value, record["step"])

        run = read_run(folder)
        for record in run.log:
            write(record)
        if run.result is not None:
            write({"step": run.result["steps"], "test_accuracy": run.result["test_accuracy"]})
        yield write
