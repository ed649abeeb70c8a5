"""From `compare`'s options to the runs of `augment` that it consists of."""

import dataclasses
import re
import shlex
from collections import Counter
from typing import NamedTuple

from automl_gym.cli.augment_settings import AugmentSettings, ClassifierSettings, CompareSettings
from automl_gym.experiments.options import read_flags, with_options
from automl_gym.report.augment import grid_name

# The data, the budget and the seeds: a table in which these differed would compare nothing.
COMMON = (
    *("data", "test", "per_class", "image_size", "validation", "epochs", "batch_size", "seed"),
    *("out", "resume", "checkpoint_seconds", "device", "preset"),
)
METHOD = re.compile(r"(?:(?P<label>(?:(?! --)[^=])+)=)?(?P<words>.*)", re.DOTALL)


class Trial(NamedTuple):
    """One method on one grid with one seed. `folder` is relative to the comparison's."""

    method: str
    grid: str
    folder: str
    settings: AugmentSettings


def plan_trials(settings: CompareSettings) -> list[Trial]:
    """Seed by seed, so that an unfinished comparison already has a row for every method."""
    rows = [parse_method(text, settings, grid) for text in settings.methods for grid in settings.grids or [None]]
    rows = list(dict.fromkeys(rows))  # a method with a --grid of its own runs once
    if repeated := [row for row, count in Counter((label, grid) for label, grid, _ in rows).items() if count > 1]:
        raise ValueError(f"two different methods have the label {repeated[0][0]!r}")
    return [
        Trial(label, grid, folder_name(number, label, grid, seed), dataclasses.replace(method, seed=seed))
        for seed in range(settings.seed, settings.seed + settings.seeds)
        for number, (label, grid, method) in enumerate(rows, 1)
    ]


def parse_method(text: str, settings: CompareSettings, grid: int | None) -> tuple[str, str, AugmentSettings]:
    """(label, grid's name, settings) from `[LABEL=]AGENT [FLAGS]`."""
    parts = METHOD.match(text)
    assert parts is not None
    agent, *flags = shlex.split(parts["words"]) or [""]
    shared = {field.name: getattr(settings, field.name) for field in dataclasses.fields(ClassifierSettings)}
    if grid is not None:
        shared["env"] = dataclasses.replace(settings.env, grid=grid)
    base = AugmentSettings(**shared, agent=agent)
    method = with_options(base, read_flags(AugmentSettings, flags, f"method {text!r}")) if flags else base
    before, after = (vars(each) | vars(each.env) for each in (base, method))
    if changed := [name.replace("_", "-") for name in COMMON if before[name] != after[name]]:
        raise ValueError(
            f"method {text!r} sets --{changed[0]}, which all methods must share: give it to compare itself"
        )
    return (parts["label"] or text).strip(), grid_name(method.env.grid), method


def folder_name(number: int, label: str, grid: str, seed: int) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", label.lower())[:40].strip("-")
    return f"runs/{number}-{plain}-{grid.replace('×', 'x')}-seed{seed}"
