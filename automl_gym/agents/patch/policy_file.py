"""A policy on disk: safetensors, with a JSON description from which its networks are built again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from automl_gym.runs import load_tensors, save_tensors

KIND, VERSION = "patch-policy", 1


def save_policy(path: str | Path, weights: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    save_tensors(path, weights, description, kind=KIND, version=VERSION)


def load_policy(path: str | Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    return load_tensors(path, kind=KIND, version=VERSION)
