"""`automl-gym demo`: both kinds of env on the built-in data, small enough for two minutes on two cores."""

import sys
from dataclasses import replace
from typing import Any

from automl_gym import experiments
from automl_gym.cli import bench, search
from automl_gym.runs.folder import REPORT, make_fresh_folder
from automl_gym.runs.settings import RunSettings

BENCH: dict[str, Any] = {"tasks": ["tag-v0"], "methods": ["none", "random", "mappo", "auto", "oracle"], "seeds": 2}
SEARCH: dict[str, Any] = {"space": "plain", "max_latency": 0.04, "budget": 16, "steps": 200, "population": 8}

Settings = RunSettings


def run(settings: RunSettings) -> None:
    folder = settings.out or make_fresh_folder("demo")
    first, second = (vars(replace(settings, out=folder / name)) for name in ("tag", "search"))
    print("1/2  A tag gives the class away in training, and not in the test. Who finds it?", file=sys.stderr)
    bench.show(experiments.bench(**BENCH, **first))
    print("\n2/2  A search for super-resolution networks that trade quality against time.", file=sys.stderr)
    search.print_front(experiments.search(**SEARCH, **second))
    print("\nOpen these in a browser:", *((part["out"] / REPORT).absolute() for part in (first, second)), sep="\n  ")
