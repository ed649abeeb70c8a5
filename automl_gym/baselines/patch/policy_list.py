"""A list of sub-policies in Fast AutoAugment's form, [[[name, probability, level], ...], ...], read from JSON."""

import reprlib
from pathlib import Path
from typing import Any

from automl_gym.envs.patch_aug import PatchAugEnv
from automl_gym.runs.storage import parse_json

from .sub_policies import ENHANCED, Move, SubPolicyAgent, image_size

Entry = tuple[str, float, float]
MAX_ENTRIES, MAX_LENGTH = 20_000, 16
# Fast AutoAugment's values at levels 0 and 1.
RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("ShearX", "ShearY"), (-0.3, 0.3)),
    **dict.fromkeys(("TranslateX", "TranslateY"), (-0.45, 0.45)),
    **dict.fromkeys(("TranslateXAbs", "TranslateYAbs"), (0, 10)),
    "Rotate": (-30, 30),
    **dict.fromkeys(ENHANCED, (-0.9, 0.9)),
    "Solarize": (0, 256),
    "Posterize": (4, 8),
    "Posterize2": (0, 4),
    "Cutout": (0, 0.2),
    "CutoutAbs": (0, 20),
    **dict.fromkeys(("AutoContrast", "Equalize", "Invert", "Identity"), (0, 0)),
}


class PolicyList(SubPolicyAgent):
    """`policy` is such a list, as `read_policy_list` gives it."""

    def __init__(self, env: PatchAugEnv, *, policy: Any, seed: int = 0, cutout: float = 0.0) -> None:
        self.policy = checked_policy(policy, "policy")
        moves = [[_move(*entry, *image_size(env)) for entry in row] for row in self.policy]
        super().__init__(env, moves, seed=seed, cutout=cutout)

    def state_dict(self) -> dict[str, Any]:
        return {"policy": self.policy}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["policy"] != self.policy:
            raise ValueError("the list of sub-policies has changed since this run began: restore it, or start anew")


def read_policy_list(path: str | Path) -> list[list[Entry]]:
    return checked_policy(parse_json(Path(path).expanduser().read_bytes(), path), str(path))


def checked_policy(policy: Any, source: str) -> list[list[Entry]]:
    if not (isinstance(policy, list | tuple) and policy and all(isinstance(row, list | tuple) for row in policy)):
        raise ValueError(f'{source} must be a list of sub-policies, such as [[["Rotate", 0.7, 0.2], ["Invert", 1, 0]]]')
    if sum(map(len, policy)) > MAX_ENTRIES or max(map(len, policy)) > MAX_LENGTH:
        raise ValueError(f"{source} may hold {MAX_ENTRIES:,} operations, and {MAX_LENGTH} in one sub-policy")
    return [
        [_checked_entry(entry, f"{source}, sub-policy {number}") for entry in row]
        for number, row in enumerate(policy, 1)
    ]


def _checked_entry(entry: Any, where: str) -> Entry:
    if not (isinstance(entry, list | tuple) and len(entry) == 3 and isinstance(entry[0], str)):
        raise ValueError(f"{where}: an operation must be [name, probability, level], got {reprlib.repr(entry)}")
    name, probability, level = entry
    if name not in RANGES:
        raise ValueError(f"{where}: {reprlib.repr(name)} is none of the operations {', '.join(RANGES)}")
    level = 0 if level is None and RANGES[name] == (0, 0) else level
    for what, value in (("probability", probability), ("level", level)):
        if isinstance(value, bool) or not (isinstance(value, int | float) and 0 <= value <= 1):
            raise ValueError(f"{where}: {name}'s {what} must be a number from 0 to 1, got {reprlib.repr(value)}")
    return name, float(probability), float(level)


def _move(name: str, probability: float, level: float, height: int, width: int) -> Move:
    low, high = RANGES[name]
    value = (low + level * (high - low)) * {"TranslateX": width, "TranslateY": height, "Cutout": width}.get(name, 1)
    name = name.removesuffix("Abs").removesuffix("2")
    signed = name.startswith(("Shear", "Translate", "Rotate"))
    return Move(name, round(value) if name.startswith("Translate") else value, probability, signed)
