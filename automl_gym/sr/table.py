"""A small space in which every architecture has been trained already, so that a search takes no time."""

import hashlib
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from automl_gym.runs import load_json, save_json
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.cells import Cell

SHIPPED = Path(__file__).with_name("table.json")


@dataclass(frozen=True, kw_only=True)
class Table:
    """An evaluator that looks its answers up."""

    cells: int
    choices: tuple[Cell, ...]
    scale: int
    psnr: list[float]
    """One per architecture, counting through `choices` with the last cell changing fastest."""
    baseline: float
    """What bicubic upscaling scores on the same pictures."""
    made_with: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(set(self.choices)) != len(self.choices) or len(self.psnr) != len(self.choices) ** self.cells:
            raise ValueError("a table needs different choices, and one PSNR for every architecture made of them")
        if not all(math.isfinite(psnr) for psnr in self.psnr):
            raise ValueError("every PSNR of a table must be finite")

    @classmethod
    def load(cls, path: str | Path = SHIPPED) -> "Table":
        stored = load_json(path, kind="table")
        try:
            return cls(**{**stored, "choices": tuple(map(Cell.parse, stored["choices"]))})
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    def save(self, path: str | Path) -> None:
        save_json(path, {**vars(self), "choices": [str(cell) for cell in self.choices]}, kind="table")

    @property
    def identity(self) -> str:
        return hashlib.sha256(repr((self.choices, self.scale, self.psnr)).encode()).hexdigest()

    def __call__(self, architecture: Architecture) -> float:
        if len(architecture.cells) != self.cells or not set(architecture.cells) <= set(self.choices):
            listed = ", ".join(map(str, self.choices))
            raise ValueError(f"the table holds rows of {self.cells} cells from {listed}, not '{architecture}'")
        return self.look_up([self.choices.index(cell) for cell in architecture.cells])

    def look_up(self, genome: list[int] | tuple[int, ...]) -> float:
        row = 0
        for choice in genome:
            row = row * len(self.choices) + choice
        return self.psnr[row]
