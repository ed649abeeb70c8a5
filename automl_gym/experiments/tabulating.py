"""`tabulate`: every network of a small space is trained, for later searches to look up."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from automl_gym.envs.sr_search import Scoreboard
from automl_gym.envs.sr_search.candidate import MAX_BUDGET
from automl_gym.experiments.candidates import Callback, conclude, read_training_photos, recorded
from automl_gym.experiments.options import make_settings
from automl_gym.experiments.search_settings import TabulateSettings
from automl_gym.report.search import search_report
from automl_gym.runs import Result, Run, open_workers, read_run
from automl_gym.runs.folder import REPORT
from automl_gym.sr import ScoreTable, Space, TrainingEvaluator
from automl_gym.sr.cells import parse_cell

TABLE_FILE = "table.json"
BATCH = 64  # trainings whose states are held at once


def tabulate(*, callback: Callback | None = None, **options: Any) -> Result:
    """Takes the options of `automl-gym tabulate`, writes table.json in the run's folder, and returns its result."""
    return run_tabulate(make_settings(TabulateSettings, options), callback)


def run_tabulate(settings: TabulateSettings, callback: Callback | None = None) -> Result:
    choices = tuple(dict.fromkeys(map(parse_cell, settings.choices)))
    space = Space(cells=settings.cells, choices=choices, scale=settings.scale)
    if (size := len(choices) ** settings.cells) > MAX_BUDGET:
        raise ValueError(f"a table holds at most {MAX_BUDGET:,} architectures, and this one would have {size:,}")
    photos, recipe = read_training_photos(settings), settings.training_recipe(space.plain)
    evaluator = TrainingEvaluator(data=photos, recipe=recipe, seed=settings.seed, device=settings.device)
    with (
        open_workers(settings.workers, settings.scheduler, settings.device, most=size, isolated=True) as executor,
        Run.open("tabulate", settings, data=evaluator.identity) as run,
    ):
        if (result := run.result) is None:
            board = Scoreboard(space, evaluator, budget=size, cache=settings.cache, executor=executor)
            with recorded(run, board, callback):
                score_everything(board)
            made_with = {"data": Path(settings.data).name, "seed": settings.seed, "recipe": asdict(recipe)}
            as_table(board, made_with).save(run.folder / TABLE_FILE)
            result = run.finish(conclude(board, run.folder, photos))
        search_report(read_run(run.folder)).save(run.folder / REPORT)
    return result


def score_everything(board: Scoreboard) -> None:
    genomes = list(board.space.genomes())
    for start in range(0, len(genomes), BATCH):
        names = {genome: board.name(genome) for genome in genomes[start : start + BATCH]}
        for rung, fidelity in enumerate(board.evaluator.fidelities[:-1]):
            board.measurements.reach(names, rung, fidelity)
        board.score(names)


def as_table(board: Scoreboard, made_with: dict[str, Any]) -> ScoreTable:
    measured = [board.measurements.known[candidate.architecture] for candidate in board.results.values()]
    if failed := [candidate for candidate in measured if candidate.psnr is None]:
        raise ValueError(f"the table would have gaps: {failed[0].architecture} failed with {failed[0].error}")
    space, evaluator = board.space, board.evaluator
    *early, full = (
        [round(x, 4) for x in column] for column in zip(*((*c.early_psnr, c.psnr) for c in measured), strict=True)
    )
    return ScoreTable(
        cells=space.cells,
        choices=space.choices,
        scale=space.scale,
        psnr=full,
        early_psnr=dict(zip(evaluator.fidelities, early, strict=False)),
        baseline=evaluator.baseline or 0.0,
        made_with=made_with,
    )
