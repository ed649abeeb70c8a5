"""Many trainings, spread over workers. Each is a run of its own, in a folder inside the command's."""

import copy
import dataclasses
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch

from automl_gym.experiments.augment_settings import SweepSettings
from automl_gym.experiments.jobs import Job
from automl_gym.experiments.recording import Callback, train_and_record
from automl_gym.experiments.training import Training
from automl_gym.report.logs import summary_writer
from automl_gym.runs import Progress, Run, fingerprint_code, open_workers, resolve_device, write_atomically
from automl_gym.runs.folder import CHECKPOINT, LOCK, RESULT
from automl_gym.runs.plugins import send_by_value
from automl_gym.runs.ranks import Ranks, launched_processes

RESULTS_CSV = "results.csv"
FIGURES = (
    *("test_accuracy", "balanced_accuracy", "test_loss", "mean_reward", "train_seconds"),
    *("steps", "entropy", "op_share", "warning"),
)

Figures = dict[str, Any]
Work = Callable[[Path, Any, Any], Figures]  # from (the trial's folder, its job, the data that all share)


class Trial(NamedTuple):
    """`about` has what tells it from the others, such as its method and seed."""

    about: dict[str, Any]
    folder: str
    job: Job


def folder_name(number: int, *names: str, seed: int) -> str:
    plain = (re.sub(r"[^a-z0-9]+", "-", name.lower().replace("×", "x"))[:40].strip("-") for name in names)
    return f"runs/{number}-{'-'.join(plain)}-seed{seed}"


def check_sweep(settings: SweepSettings) -> None:
    if launched_processes() > 1:
        raise ValueError("only augment runs under torchrun: use --workers or --scheduler")
    if settings.tensorboard and settings.scheduler is None:
        summary_writer()


def rehearse(job: Job, data: Any) -> Training:
    """Builds a training without starting it, so that a mistake in the last method is not found hours later."""
    return Training(copy.deepcopy(job), data, Ranks(torch.device("cpu")))


def run_trials(
    trials: list[Trial], work: Work, data: Any, settings: SweepSettings, run: Run, callback: Callback | None
) -> list[Figures]:
    """Each trial's figures, in the trials' order. They are logged and checkpointed as they arrive."""
    done = {each["folder"]: each for each in run.result["runs"]} if run.result else run.load_checkpoint() or {}
    code = {trial.folder: fingerprint_code(tuple(trial.job.fingerprints().values())) for trial in trials}
    for folder, figures in done.items():
        if figures.get("code", code[folder]) != code[folder]:
            raise ValueError(f"cannot resume {run.folder}: the code of method {figures['method']} was edited")
    waiting, errors = [trial for trial in trials if trial.folder not in done], []
    if remote := settings.scheduler is not None:
        for trial in waiting:
            send_by_value(trial.job.parts)
    tasks = [(work, trial.job, None if remote else (run.folder / trial.folder).absolute()) for trial in waiting]
    with (
        open_workers(settings.workers, settings.scheduler, settings.device, most=max(1, len(tasks))) as executor,
        Progress("Running", len(trials), done=len(done)) as bar,
    ):
        for outcome in executor.map(run_trial, tasks, executor.share(data)) if tasks else ():
            about, folder, _ = waiting[outcome.index]
            if outcome.error is not None:
                errors.append(f"{folder} failed with {outcome.error}")
                print(errors[-1], file=sys.stderr)
                continue
            figures, files = outcome.value
            keep_files(run.folder / folder, files)
            done[folder] = about | {"folder": folder} | figures | {"code": code[folder]}
            run.log(done[folder])
            bar.advance(last=about["method"])
            run.save_checkpoint(done, at=len(done))
            if callback is not None:
                callback(dict(done[folder]))
    if errors:
        again = f"The others are kept: repeat the command with --out {run.folder} --resume"
        raise ChildProcessError(f"{len(errors)} of {len(trials)} runs failed. {errors[0]}. {again}")
    return [done[trial.folder] for trial in trials]


def run_trial(task: tuple[Work, Job, Path | None], data: Any) -> tuple[Figures, dict[str, bytes]]:
    """In a worker: the trial's figures and, where it has no folder to write to, its files."""
    work, job, folder = task
    if folder is not None:
        return work(folder, job, data), {}
    with tempfile.TemporaryDirectory(prefix="automl-gym-") as scratch:
        figures = work(Path(scratch), job, data)
        files = [path for path in Path(scratch).rglob("*") if path.is_file() and path.name != LOCK]
        return figures, {path.relative_to(scratch).as_posix(): path.read_bytes() for path in files}


def keep_files(folder: Path, files: dict[str, bytes]) -> None:
    for name in sorted(files, key=lambda name: name == RESULT):  # last, as it marks the run as finished
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            write_atomically(folder / name, files[name])


def train_in(folder: Path, job: Job, data: Any) -> Figures:
    """To diverge is a result, which another try would only repeat."""
    job = copy.deepcopy(job)  # a user's module or reward starts afresh in every trial
    job.settings = dataclasses.replace(job.settings, out=folder, resume=True)
    try:
        result = train_and_record(Training(job, data, Ranks(resolve_device(job.settings.device))), show=False)
    except FloatingPointError as error:
        return dict.fromkeys(FIGURES) | {"error": str(error)}
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return {name: result.get(name) for name in FIGURES} | {"error": None}
