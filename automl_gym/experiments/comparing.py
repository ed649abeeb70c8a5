"""`compare`: methods × seeds × grids on the same data and the same budget."""

import dataclasses
from typing import Any

from automl_gym.augment import as_grid
from automl_gym.data import DataSettings
from automl_gym.experiments.augment_settings import AugmentSettings, ClassifierSettings, CompareSettings
from automl_gym.experiments.augmenting import introduce, load_splits
from automl_gym.experiments.jobs import AugmentJob
from automl_gym.experiments.methods import Method, read_methods
from automl_gym.experiments.options import make_settings, with_game, with_options
from automl_gym.experiments.recording import Callback
from automl_gym.experiments.training import policy_list
from automl_gym.experiments.trials import RESULTS_CSV, Trial, check_sweep, folder_name, rehearse, run_trials, train_in
from automl_gym.report.augment import grid_name
from automl_gym.report.compare import compare_report
from automl_gym.report.summary import all_differences, summarise
from automl_gym.runs import Result, Run, read_run, save_csv
from automl_gym.runs.folder import REPORT
from automl_gym.runs.settings import options_of, storable

PICTURES = ("data", "test", "held_out")
# The data, the budget and the seeds: a table in which these differed would compare nothing.
COMMON = {*PICTURES, *options_of(DataSettings()), "epochs", "batch_size", "seed", *AugmentSettings.may_differ}
COLUMNS = (
    *("method", "grid", "seed", "test_accuracy", "balanced_accuracy", "test_loss", "mean_reward", "train_seconds"),
    *("steps", "entropy", "error", "folder"),
)


def compare(*, callback: Callback | None = None, **options: Any) -> Result:
    """Trains each method with each seed, writes the run's folder, and returns what its result.json holds.

    Args:
        callback: Called with each training's figures, as a dict, when it ends.
        options: Those of `automl-gym compare`. As with `augment` they may be objects, of which each training gets a
            copy. A method may also be an agent's class, or a dict such as
            `{"label": "wide", "agent": "mappo", "agent_options": {"hidden": 256}}`.
    """
    return run_compare(make_settings(CompareSettings, options), callback)


def run_compare(settings: CompareSettings, callback: Callback | None = None) -> Result:
    check_sweep(settings)
    trials = plan_trials(settings)
    data = load_splits(settings)
    for trial in trials:
        as_grid(trial.job.settings.env.grid, *data.train.shape[1:])
    for trial in {trial.about["method"]: trial for trial in reversed(trials)}.values():
        decided = rehearse(trial.job, data).env.data  # with the notes of the first method's env, in the end
    introduce(decided)
    inputs = data.fingerprint | {name: mark for trial in trials for name, mark in policy_list(trial.job).items()}
    with Run.open("compare", settings, data=inputs) as run:
        runs = run_trials(trials, train_in, data, settings, run, callback)
        if run.result is None:
            save_csv(
                run.folder / RESULTS_CSV, COLUMNS, [each | {"grid": each["grid"].replace("×", "x")} for each in runs]
            )
        summary = {"rows": summarise(runs), "differences": all_differences(runs)}
        result = run.finish(summary | {"runs": runs, "notes": decided.notes})
    compare_report(read_run(run.folder)).save(run.folder / REPORT)
    return result


def plan_trials(settings: CompareSettings) -> list[Trial]:
    """Seed by seed, so that an unfinished comparison already has a row for every method."""
    rows = {}  # a method with a grid of its own runs once
    for method in read_methods(settings.methods, AugmentSettings):
        for grid in settings.grids or [None]:
            own = settings_of(method, settings, grid)
            rows[method.label, grid_name(own.env.grid)] = own
    return [
        Trial(
            {"method": label, "grid": grid, "seed": seed},
            folder_name(number, label, grid, seed=seed),
            AugmentJob(dataclasses.replace(own, seed=seed)),
        )
        for seed in range(settings.seed, settings.seed + settings.seeds)
        for number, ((label, grid), own) in enumerate(rows.items(), 1)
    ]


def settings_of(method: Method, settings: CompareSettings, grid: int | None) -> AugmentSettings:
    """The method's own options come first, then those chosen for all, then the game that its agent asks for."""
    given = options_of(settings)
    shared = {name: given[name] for name in options_of(ClassifierSettings())}
    game = {
        name: value for name, value in AugmentSettings.implied_by(method.options).items() if name not in settings.chosen
    }
    own = ({} if grid is None else {"grid": grid}) | method.options
    for name in sorted((game | own).keys() & COMMON):
        if storable((game | own)[name]) != storable(shared.get(name)):
            flag = f"--{name.replace('_', '-')}"
            raise ValueError(
                f"method {method.label!r} sets {flag}, which all methods must share: give it to compare itself"
            )
    # The pictures reach each worker once, decoded, so a trial carries only their names.
    common = with_options(AugmentSettings(), shared | {name: storable(shared[name]) for name in PICTURES})
    return with_game(common, game, own)
