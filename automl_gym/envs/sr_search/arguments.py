"""From the env's arguments to its evaluator and its space. An argument that would have no effect is refused."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from automl_gym.sr.architecture import Architecture
from automl_gym.sr.cells import AnyCell, parse_cell
from automl_gym.sr.evaluator import Evaluator, FunctionEvaluator, TrainingEvaluator
from automl_gym.sr.latency import LatencyModel
from automl_gym.sr.photos import Photos
from automl_gym.sr.recipes import BUILT_IN, Recipe, choose_recipe, usual_recipe
from automl_gym.sr.score_table import TABLES, ScoreTable
from automl_gym.sr.space import SPACES, Space


def choose_evaluator(
    evaluator: str | Path | Callable[[Architecture], float],
    *,
    plain: bool,
    scale: int | None,
    seed: int,
    device: str,
    data: str | Path | Photos | None,
    recipe: str | Recipe | None,
    steps: int | None,
    cache: str | Path | None,
) -> Evaluator:
    if evaluator == "live":
        chosen = choose_recipe(recipe or usual_recipe(plain), steps=steps)
        data = BUILT_IN if data is None else data
        return TrainingEvaluator(data=data, recipe=chosen, scale=scale, seed=seed, device=device)
    if callable(evaluator):
        found = evaluator if isinstance(evaluator, Evaluator) else FunctionEvaluator(evaluator)
    elif evaluator in TABLES or str(evaluator).lower().endswith(".json"):
        found = ScoreTable.load(evaluator)
    else:
        raise ValueError(
            f"evaluator must be 'live', 'table', 'paper-table', a table's .json file or a function, not {evaluator!r}"
        )
    refuse_unused({"data": data, "recipe": recipe, "steps": steps, "cache": cache if found.tabulated else None})
    return found


def refuse_unused(options: Mapping[str, Any]) -> None:
    """Of options for live training, when the evaluator is another."""
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(f"this evaluator has no use for {' and '.join(given)}, which only live training takes")


def choose_space(
    evaluator: Evaluator,
    name: str | None,
    cells: int | None,
    choices: Sequence[AnyCell | str] | None,
    scale: int | None,
    limits: Mapping[str, Any],
    latency_model: str | Path | LatencyModel | None,
) -> Space:
    """Its shape is what the evaluator fixes, else what was asked for, else the paper's."""
    if name is not None and name not in SPACES:
        raise ValueError(f"space must be one of {', '.join(SPACES)}, not {name!r}")
    parsed = None if choices is None else tuple(parse_cell(str(choice)) for choice in choices)
    asked = {"cells": cells, "choices": parsed, "scale": scale}
    given, fixed = {key: value for key, value in asked.items() if value is not None}, evaluator.fixes
    for key in sorted(fixed.keys() & given.keys()):
        if fixed[key] != given[key]:
            raise ValueError(f"this evaluator has its own {key}, which differs from the one given: leave {key} out")
    model = LatencyModel.load(latency_model) if isinstance(latency_model, str | Path) else latency_model
    shape: dict[str, Any] = {"choices": SPACES[name or "paper"], **given, **fixed}
    space = Space(**shape, **limits, latency_model=model)
    if name is not None and space.plain != (name == "plain"):
        raise ValueError(f"these cells are not of the {name} space: leave space out")
    if model is not None and not space.plain and limits["max_latency"] is None:
        raise ValueError("latency_model has no effect on the paper's space unless max_latency is given")
    return space
