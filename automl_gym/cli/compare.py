"""`automl-gym compare`."""

import dataclasses
import sys
import tempfile
from pathlib import Path
from typing import Any

import loky
import torch

from automl_gym.augment import as_grid
from automl_gym.cli.augment import lead, load_splits
from automl_gym.cli.augment_settings import CompareSettings
from automl_gym.cli.methods import Trial, plan_trials
from automl_gym.cli.training import Job, Training
from automl_gym.data import Splits
from automl_gym.report.compare import compare_report, summary_table
from automl_gym.report.summary import all_differences, summarise
from automl_gym.runs import Executor, Progress, Run, open_executor, read_run, resolve_device, write_atomically
from automl_gym.runs.folder import CHECKPOINT, LOCK, REPORT, RESULT
from automl_gym.runs.plugins import send_by_value
from automl_gym.runs.ranks import Ranks, launched_processes

FIGURES = ("test_accuracy", "test_loss", "train_seconds", "steps", "entropy", "op_share", "warning")

Settings = CompareSettings


def run(settings: CompareSettings) -> dict[str, Any]:
    """Returns what result.json holds."""
    if launched_processes() > 1:
        raise ValueError("compare does not run under torchrun: use --workers or --scheduler")
    trials = plan_trials(settings)
    jobs = [Job.of(trial.settings) for trial in trials]
    data = load_splits(settings)
    rehearse(trials, jobs, data)
    inputs = data.fingerprint | {name: mark for job in jobs for name, mark in job.fingerprint().items()}
    with open_workers(settings, len(trials)) as executor, Run.open("compare", settings, data=inputs) as comparison:
        if comparison.result is None:
            runs = run_trials(trials, jobs, data, executor, comparison, remote=settings.scheduler is not None)
            rows = summarise(runs)
            comparison.finish({"rows": rows, "differences": all_differences(runs), "runs": runs, "notes": data.notes})
    record = read_run(comparison.folder)
    report = compare_report(record).save(record.folder / REPORT)
    result = record.result or {}
    print(as_markdown(*summary_table(result["rows"], record.settings)), f"See {report}", sep="\n")
    return result


def rehearse(trials: list[Trial], jobs: list[Job], data: Splits) -> None:
    """Builds each method once, so that a mistake in the last one is not found hours later."""
    for trial in trials:
        as_grid(trial.settings.env.grid, *data.train.shape[1:])
    for job in {trial.method: job for trial, job in zip(trials, jobs, strict=True)}.values():
        Training(job, data, Ranks(torch.device("cpu")))


def open_workers(settings: CompareSettings, trials: int) -> Executor:
    if settings.scheduler is not None:
        return open_executor(scheduler=settings.scheduler)
    by_default = loky.cpu_count() if resolve_device(settings.device).type == "cpu" else 1
    return open_executor(min(trials, by_default if settings.workers is None else settings.workers))


def run_trials(
    trials: list[Trial], jobs: list[Job], data: Splits, executor: Executor, comparison: Run, *, remote: bool
) -> list[dict[str, Any]]:
    """Each trial's figures, in the trials' order. They are logged and checkpointed as they arrive."""
    done = comparison.load_checkpoint() or {}
    waiting = [(trial, job) for trial, job in zip(trials, jobs, strict=True) if trial.folder not in done]
    if remote:
        for name in {name for job in jobs for name in (job.settings.agent, job.settings.env.reward) if ":" in name}:
            send_by_value(name)
    tasks = [(job, None if remote else (comparison.folder / trial.folder).absolute()) for trial, job in waiting]
    errors = []
    with Progress("Comparing", len(trials), done=len(done)) as bar:
        for outcome in executor.map(run_trial, tasks, executor.share(data)):
            trial = waiting[outcome.index][0]
            if outcome.error is not None:
                errors.append(f"{trial.folder} failed with {outcome.error}")
                print(errors[-1], file=sys.stderr)
                continue
            figures, files = outcome.value
            for name in sorted(files, key=lambda name: name == RESULT):  # last, as it marks the run as finished
                write_atomically(comparison.folder / trial.folder / Path(name).name, files[name])
            about = {"method": trial.method, "grid": trial.grid, "seed": trial.settings.seed, "folder": trial.folder}
            done[trial.folder] = about | figures
            comparison.log(done[trial.folder])
            bar.advance(last=trial.method, accuracy=figures["error"] or figures["test_accuracy"])
            comparison.save_checkpoint(done, at=len(done))
    if errors:
        again = f"The others are kept: repeat the command with --out {comparison.folder} --resume"
        raise ChildProcessError(f"{len(errors)} of {len(trials)} runs failed. {errors[0]}. {again}")
    return [done[trial.folder] for trial in trials]


def run_trial(task: tuple[Job, Path | None], data: Splits) -> tuple[dict[str, Any], dict[str, bytes]]:
    """In a worker: the trial's figures and, where it has no folder to write to, its files."""
    job, folder = task
    if folder is not None:
        return train_in(folder, job, data), {}
    with tempfile.TemporaryDirectory(prefix="automl-gym-") as scratch:
        figures = train_in(Path(scratch), job, data)
        return figures, {path.name: path.read_bytes() for path in Path(scratch).iterdir() if path.name != LOCK}


def train_in(folder: Path, job: Job, data: Splits) -> dict[str, Any]:
    """To diverge is a result, which another try would only repeat."""
    settings = dataclasses.replace(job.settings, out=folder, resume=True)
    ranks = Ranks(resolve_device(settings.device))
    try:
        result = lead(Training(job._replace(settings=settings), data, ranks), ranks, show=False).result or {}
    except FloatingPointError as error:
        return dict.fromkeys(FIGURES) | {"error": str(error)}
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return {name: result[name] for name in FIGURES} | {"error": None}


def as_markdown(columns: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
    lines = [columns, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
