"""`automl-gym demo`: both jobs on the built-in data, small enough for three minutes on two cores."""

import sys

from automl_gym.agents.search.settings import StrategySettings
from automl_gym.cli import compare, search
from automl_gym.cli.augment_settings import CompareSettings
from automl_gym.cli.search_settings import SearchSettings
from automl_gym.envs.patch_aug.settings import EnvSettings
from automl_gym.runs import RunSettings
from automl_gym.runs.folder import REPORT, make_fresh_folder

TRAINING = EnvSettings(epochs=30, batch_size=64)
SEEDS = 2
SEARCH_BUDGET, SEARCH_STEPS, POPULATION, MAX_MULT_ADDS = 24, 200, 8, 5.5e9


def run(settings: RunSettings) -> None:
    folder = settings.out or make_fresh_folder("demo")
    first, second = (vars(settings) | {"out": folder / name} for name in ("augment", "search"))
    print("1/2  Classifiers train with no augmentation, with random patches and with learned ones.", file=sys.stderr)
    compare.run(CompareSettings(**first, env=TRAINING, seeds=SEEDS))
    print("\n2/2  A search for super-resolution networks that trade quality against cost.", file=sys.stderr)
    size = {"budget": SEARCH_BUDGET, "steps": SEARCH_STEPS, "evolution": StrategySettings(population=POPULATION)}
    search.run(SearchSettings(**second, **size, max_mult_adds=MAX_MULT_ADDS))  # type: ignore[arg-type]
    print("\nOpen these in a browser:", *((part["out"] / REPORT).absolute() for part in (first, second)), sep="\n  ")
