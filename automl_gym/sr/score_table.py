"""A small space in which every architecture has been trained already, so that a search takes no time."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from automl_gym.runs import load_json, save_json
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.cells import AnyCell, parse_cell
from automl_gym.sr.evaluator import Evaluation, Evaluator

TABLES = {
    name: Path(__file__).with_name("tables") / file
    for name, file in {"table": "plain.json", "paper-table": "paper.json"}.items()
}


class ScoreTable(Evaluator):
    """An evaluator that looks its answers up.

    `psnr` has a score for each architecture, counting through `choices` with the last cell changing fastest.
    `early_psnr` has such a list for each lower fidelity.
    """

    tabulated = True

    def __init__(
        self,
        *,
        cells: int,
        choices: Sequence[AnyCell],
        scale: int,
        psnr: list[float],
        baseline: float,
        early_psnr: Mapping[Any, list[float]] | None = None,
        made_with: Mapping[str, Any] | None = None,
    ) -> None:
        self.cells, self.choices, self.scale, self.psnr, self.baseline = cells, tuple(choices), scale, psnr, baseline
        self.early_psnr = {float(fidelity): scores for fidelity, scores in (early_psnr or {}).items()}
        self.made_with = dict(made_with or {})
        self._scores = self.early_psnr | {1.0: psnr}
        self._index = {cell: index for index, cell in enumerate(self.choices)}
        if len(self._index) != len(choices) or any(len(s) != len(choices) ** cells for s in self._scores.values()):
            raise ValueError("a table needs different choices, and one PSNR for every architecture made of them")
        if not all(math.isfinite(score) for scores in self._scores.values() for score in scores):
            raise ValueError("every PSNR of a table must be finite")
        if not all(0 < fidelity < 1 for fidelity in self.early_psnr):
            raise ValueError("the fidelities of a table's early scores must lie between 0 and 1")
        self.fidelities = tuple(sorted(self._scores))
        self.identity = hashlib.sha256(repr((self.choices, scale, psnr)).encode()).hexdigest()

    @classmethod
    def load(cls, path: str | Path = "table") -> ScoreTable:
        """Reads a file, or one of the tables in the package by its name."""
        stored = load_json(TABLES.get(str(path), path), kind="table")
        try:
            return cls(**{**stored, "choices": tuple(map(parse_cell, stored["choices"]))})
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error

    def save(self, path: str | Path) -> None:
        stored = {name: getattr(self, name) for name in ("baseline", "made_with", "psnr", "early_psnr")}
        save_json(path, {**self.fixes, "choices": [str(cell) for cell in self.choices], **stored}, kind="table")

    @property
    def fixes(self) -> dict[str, Any]:
        return {"cells": self.cells, "choices": self.choices, "scale": self.scale}

    @property
    def floor(self) -> float:
        return min(self.psnr)

    def evaluate(
        self, architectures: Sequence[Architecture], fidelity: float = 1.0, states: Sequence[Any] | None = None
    ) -> list[Evaluation]:
        if fidelity not in self._scores:
            raise ValueError(f"this table's fidelities are {', '.join(map(str, self.fidelities))}, not {fidelity}")
        return [Evaluation(self._scores[fidelity][self._row(architecture)]) for architecture in architectures]

    def _row(self, architecture: Architecture) -> int:
        digits = [self._index.get(cell) for cell in architecture.cells]
        if len(digits) != self.cells or None in digits:
            listed = ", ".join(map(str, self.choices))
            raise ValueError(f"the table holds rows of {self.cells} cells from {listed}, not '{architecture}'")
        return sum((digit or 0) * len(self.choices) ** place for place, digit in enumerate(reversed(digits)))
