"""`automl-gym tabulate`."""

from dataclasses import asdict
from pathlib import Path

from automl_gym.cli.candidates import open_workers, recorded
from automl_gym.cli.search import MODELS, conclude, print_front
from automl_gym.cli.search_settings import TabulateSettings
from automl_gym.envs.sr_search import Scoreboard
from automl_gym.envs.sr_search.budget import MAX_BUDGET
from automl_gym.report.search import search_report
from automl_gym.runs import Run, read_run
from automl_gym.sr import Cell, Space, Table, TrainingEvaluator

TABLE_FILE = "table.json"

Settings = TabulateSettings


def run(settings: TabulateSettings) -> None:
    choices = tuple(dict.fromkeys(map(Cell.parse, settings.choices)))
    space = Space(cells=settings.cells, choices=choices, scale=settings.scale)
    if (size := len(choices) ** settings.cells) > MAX_BUDGET:
        raise ValueError(f"a table holds at most {MAX_BUDGET:,} architectures, and this one would have {size:,}")
    recipe = settings.training_recipe()
    evaluator = TrainingEvaluator(
        data=settings.data, recipe=recipe, scale=settings.scale, seed=settings.seed, device=settings.device
    )
    with open_workers(settings, size) as executor, Run.open("tabulate", settings, data=evaluator.identity) as tabulate:
        if tabulate.result is None:
            board = Scoreboard(space, evaluator, budget=size, cache=settings.cache, executor=executor)
            board.models = tabulate.folder / MODELS
            with recorded(tabulate, board):
                board.score(space.genomes())
            if failed := [c for c in board.results.values() if c.psnr is None]:
                raise ValueError(f"the table would have gaps: {failed[0].architecture} failed with {failed[0].error}")
            made_with = {"data": Path(settings.data).name, "seed": settings.seed, "recipe": asdict(recipe)}
            Table(
                cells=settings.cells,
                choices=choices,
                scale=settings.scale,
                psnr=[round(candidate.psnr or 0.0, 4) for candidate in board.results.values()],
                baseline=evaluator.baseline,
                made_with=made_with,
            ).save(tabulate.folder / TABLE_FILE)
            tabulate.finish(conclude(board, tabulate.folder))
        search_report(read_run(tabulate.folder)).save(tabulate.folder / "report.html")
    print_front(tabulate.result or {}, tabulate.folder)
    print(f"Search it with --evaluator {tabulate.folder / TABLE_FILE}")
