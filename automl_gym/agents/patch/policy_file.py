"""A policy on disk: safetensors, with a JSON description from which its networks are built again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from automl_gym.runs import load_tensors, save_tensors

KIND, VERSION, FILE = "patch-policy", 2, "policy.safetensors"
LEARNER = "learner."  # heads the weights that only further learning needs


def save_policy(path: str | Path, weights: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    save_tensors(path, weights, description, kind=KIND, version=VERSION)


def load_policy(path: str | Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """From its file, or the folder of an `augment` run."""
    weights, description = load_tensors(Path(path) / FILE if Path(path).is_dir() else path, kind=KIND, version=VERSION)
    return (weights, description) if "game" in description else _from_version_1(weights, description)


def _from_version_1(weights: dict[str, Tensor], old: dict[str, Any]) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """That had only the paper's game, and one network to observe with."""
    grid = old["grid"] if isinstance(old["grid"], list) else [old["grid"]] * 2
    game = {name: old[name] for name in ("magnitude", "probability", "own_operations")}
    game |= {"grid": grid, "action_kind": "paper", "operations": old["ops"]}
    new = {name: old[name] for name in ("classes", "seed", "calls", "learner") if name in old} | {"game": game}
    if "actor" not in old:
        return weights, new
    encoder, sees = old["encoder"], "layer" in old["encoder"]
    new["policy"] = {name: old["actor"][name] for name in ("features", "hidden", "alone")}
    new["observer"] = {
        "parts": [],
        "sees_activations": sees,
        "classifier": encoder["classifier"] if sees else None,
        "feature_map": {"layer": encoder["layer"], "call": encoder["call"]} if sees else None,
        "encoder": None if sees else encoder["classifier"],
        "thumbnail": encoder.get("thumbnail", False),
    }
    prefixes = {"actor.": "policy.", "encoder.classifier.": f"observer.{'classifier' if sees else 'encoder'}."}
    for was, now in prefixes.items():
        weights = {now + name[len(was) :] if name.startswith(was) else name: each for name, each in weights.items()}
    return weights, new
