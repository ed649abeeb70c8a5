"""`automl-gym demo`: both jobs on the built-in data, small enough for three minutes on two cores."""

import sys
from dataclasses import replace

from automl_gym.agents.search.settings import StrategySettings
from automl_gym.cli import compare, search
from automl_gym.cli.search_settings import SearchSettings
from automl_gym.envs.patch_aug.settings import EnvSettings
from automl_gym.experiments.augment_settings import CompareSettings
from automl_gym.runs import RunSettings
from automl_gym.runs.folder import REPORT, make_fresh_folder

COMPARISON = CompareSettings(env=EnvSettings(epochs=30, batch_size=64), seeds=2)
SEARCH = SearchSettings(budget=24, steps=200, max_mult_adds=5.5e9, evolution=StrategySettings(population=8))

Settings = RunSettings


def run(settings: RunSettings) -> None:
    folder = settings.out or make_fresh_folder("demo")
    first, second = (vars(replace(settings, out=folder / name)) for name in ("augment", "search"))
    print("1/2  Classifiers train with no augmentation, with random patches and with learned ones.", file=sys.stderr)
    compare.run(replace(COMPARISON, **first))
    print("\n2/2  A search for super-resolution networks that trade quality against cost.", file=sys.stderr)
    search.run(replace(SEARCH, **second))
    print("\nOpen these in a browser:", *((part["out"] / REPORT).absolute() for part in (first, second)), sep="\n  ")
