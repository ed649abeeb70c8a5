"""What every use of a third-party RL library needs: finding it, and keeping its random draws to itself."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

EXTRAS = {
    "stable_baselines3": "sb3",
    "tianshou": "tianshou",
    "torchrl": "torchrl",
    "tensordict": "torchrl",
    "benchmarl": "benchmarl",
    "hydra": "benchmarl",
}


@contextmanager
def advising_on_extras() -> Iterator[None]:
    """If an import inside finds an RL library missing, the error says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in EXTRAS:
            raise
        advice = f'{library} is not installed. In a clone of automl-gym, run: pip install ".[{EXTRAS[library]}]"'
        raise ModuleNotFoundError(advice, name=library) from error


def resolve(path: str) -> Any:
    """The object at `module:name` within automl_gym."""
    with advising_on_extras():
        return pkgutil.resolve_name(f"automl_gym.{path}")


@contextmanager
def borrowed_generators(*seed: int, device: Any = None) -> Iterator[None]:
    """The libraries draw from torch's and NumPy's global generators, so those are seeded, then put back."""
    from automl_gym.runs import seeded  # the tables of names import this module, and must not import torch

    words = np.random.SeedSequence(seed).generate_state(3)
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(words[:2])  # noqa: NPY002
    try:
        with seeded(int(words[2]), device):
            yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
