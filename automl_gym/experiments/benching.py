"""`bench`: methods × seeds on the named tasks, each of which fixes its data, network, game and budget."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from automl_gym.baselines.search import find_strategy
from automl_gym.envs.patch_aug import PatchAugEnv
from automl_gym.experiments.augment_settings import BenchSettings, TaskSettings
from automl_gym.experiments.jobs import Job
from automl_gym.experiments.methods import read_methods
from automl_gym.experiments.options import make_settings, with_options
from automl_gym.experiments.plugins import agent_class, game_of, look_up
from automl_gym.experiments.recording import Callback, mean_reward
from automl_gym.experiments.searching import bench_search
from automl_gym.experiments.trials import (
    RESULTS_CSV,
    Figures,
    Trial,
    check_sweep,
    folder_name,
    rehearse,
    run_trials,
    train_in,
)
from automl_gym.report.aggregate import aggregate_rows, marl_eval_layout, task_rows
from automl_gym.report.bench import bench_report
from automl_gym.runs import Result, Run, read_run, save_csv, write_atomically
from automl_gym.runs.folder import REPORT
from automl_gym.runs.ranks import Ranks
from automl_gym.tasks import BUILT_IN, TASKS
from automl_gym.tasks.search import SEARCH_TASKS
from automl_gym.tasks.task import BuiltInTask, RealTask

DEFAULT_METHODS, DEFAULT_STRATEGIES = ("random", "mappo"), ("random", "reinforce", "screened")
MARL_EVAL_FILE = "marl-eval.json"
COLUMNS = ("task", "method", "seed", "score", "accuracy", "mean_reward", "train_seconds", "error", "folder")
SHARED = ("data", "device", "checkpoint_seconds", "tensorboard", "log_reward")  # by all of its trainings
CURVE_POINTS = 10


def bench(*, callback: Callback | None = None, **options: Any) -> Result:
    """Scores each method on each task with each seed, writes the run's folder, and returns what its result.json holds.

    Args:
        callback: Called with each run's figures, as a dict, when it ends.
        options: Those of `automl-gym bench`, such as `tasks=["tag-v0"]` and `seeds=5`. A method may also be an
            agent's class, or a dict such as `{"label": "wide", "agent": "mappo", "agent_options": {"hidden": 256}}`.
    """
    return run_bench(make_settings(BenchSettings, options), callback)


def run_bench(settings: BenchSettings, callback: Callback | None = None) -> Result:
    check_sweep(settings)
    names = task_names(settings)
    searches = names[0] in SEARCH_TASKS
    trials, inputs = plan_trials(names, settings, searches=searches), {}
    for about, _, job in trials:
        if about["seed"] == settings.seed and not searches:
            inputs[about["task"]] = rehearse(job, None).env.data.fingerprint
    with Run.open("bench", settings, data=inputs) as run:
        runs = run_trials(trials, search_task if searches else play_task, None, settings, run, callback)
        if run.result is None:
            save_csv(run.folder / RESULTS_CSV, COLUMNS, runs)
            write_atomically(run.folder / MARL_EVAL_FILE, json.dumps(marl_eval_layout(runs), indent=1).encode())
        result = run.finish({"rows": task_rows(runs), "aggregate": aggregate_rows(runs), "runs": runs})
    bench_report(read_run(run.folder)).save(run.folder / REPORT)
    return result


def task_names(settings: BenchSettings) -> list[str]:
    names = list(dict.fromkeys(settings.tasks)) or list(BUILT_IN)
    known = dict.fromkeys([*TASKS, *SEARCH_TASKS])
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"tasks must be among {', '.join(known)}, got {unknown[0]!r}")
    if len({name in SEARCH_TASKS for name in names}) > 1:
        raise ValueError("search tasks take strategies and the others take agents, so give each kind its own bench")
    if settings.data is not None and not any(isinstance(TASKS.get(name), RealTask) for name in names):
        raise ValueError(f"--data is for the tasks on real sets, and {names[0]} brings its own")
    if settings.tensorboard and names[0] in SEARCH_TASKS:
        raise ValueError(f"--tensorboard is for trainings, and {names[0]} trains nothing")
    return names


def plan_trials(names: list[str], settings: BenchSettings, *, searches: bool) -> list[Trial]:
    """Seed by seed, so that an unfinished benchmark already has every row."""
    methods = read_methods(settings.methods or (DEFAULT_STRATEGIES if searches else DEFAULT_METHODS), TaskSettings)
    for label, options in methods:
        if others := sorted(options.keys() - {"agent", *(() if searches else ["agent_options"])}):
            raise ValueError(f"method {label!r} sets {others[0]}, which the task or bench itself decides")
    shared = {name: getattr(settings, name) for name in SHARED}
    rows = [(task, method) for task in names for method in methods]
    return [
        Trial(
            {"task": task, "method": label, "seed": seed},
            folder_name(number, task, label, seed=seed),
            (SearchJob if searches else TaskJob)(
                with_options(TaskSettings(), shared | options | {"task": task, "seed": seed})
            ),
        )
        for seed in range(settings.seed, settings.seed + settings.seeds)
        for number, (task, (label, options)) in enumerate(rows, 1)
    ]


class TaskJob(Job):
    """The task fixes the game, whichever one the agent asks for. Only its actions may be made continuous."""

    scores = CURVE_POINTS

    def __init__(self, settings: TaskSettings) -> None:
        self.task = TASKS[settings.task]
        if settings.agent == "oracle":
            if not isinstance(self.task, BuiltInTask):
                raise ValueError(f"{settings.task} has no oracle, as a real set has no known secret")
            agent: Any = self.task.oracle
        elif settings.agent == "blind":
            agent = functools.partial(agent_class("mappo"), blind=True)
        else:
            agent = agent_class(settings.agent)
        super().__init__(settings, agent)

    def make_env(self, data: None, ranks: Ranks) -> PatchAugEnv:
        options: dict[str, Any] = {"data": self.settings.data} if isinstance(self.task, RealTask) else {}
        if game_of(self.parts["agent"]).get("actions") == "continuous":
            options["actions"] = "continuous"
        return self.task.make(
            seed=self.settings.seed, device=ranks.device, log_reward=self.settings.log_reward, **options
        )


class SearchJob(Job):
    def __init__(self, settings: TaskSettings) -> None:
        super().__init__(settings, strategy := look_up(settings.agent))
        if isinstance(strategy, str):
            find_strategy(strategy)  # refuses an unknown name now


def play_task(folder: Path, job: TaskJob, data: None) -> Figures:
    figures = train_in(folder, job, data)
    accuracy, total, log = figures["test_accuracy"], figures["steps"], read_run(folder).log
    if figures["error"]:  # to leave a diverged run out would flatter its method
        env = job.make_env(None, Ranks(torch.device("cpu"))).batched
        accuracy, total = 1 / len(env.data.train.classes), env.total_steps
    scored = [(record["step"], record["subset_accuracy"]) for record in log if "subset_accuracy" in record]
    curve, before = [], 0
    for step, along in evenly_spaced([*scored, (total, accuracy)]):
        reward = mean_reward([record for record in log if before < record["step"] <= step], before)
        curve.append({"step": step, "score": job.task.score(along), "accuracy": along, "mean_reward": reward})
        before = step
    kept = {name: figures[name] for name in ("mean_reward", "train_seconds", "entropy", "error")}
    return {"score": job.task.score(accuracy), "accuracy": accuracy, **kept, "curve": curve}


def search_task(folder: Path, job: SearchJob, data: None) -> Figures:
    figures = bench_search(job.settings.task, job.parts["agent"], job.settings.seed)
    curve = [{"step": step, "score": score} for step, score in evenly_spaced(figures["curve"])]
    return figures | {"curve": curve, "error": None}


def evenly_spaced(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """At the same steps for every run, wherever its rollouts happened to end, so that curves can be averaged."""
    steps, values = zip(*points, strict=True)
    marks = [-(-steps[-1] * number // CURVE_POINTS) for number in range(1, CURVE_POINTS + 1)]
    return list(zip(marks, np.interp(marks, steps, values).tolist(), strict=True))
