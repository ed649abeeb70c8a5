"""Running totals of the training, kept on the device so that a step waits for nothing."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .target import refuse_divergence


class Tally:
    def __init__(self, ops: Sequence[str], device: torch.device) -> None:
        self.ops = tuple(ops)
        self._totals = {
            "loss": torch.zeros((), device=device),
            "reward": torch.zeros((), device=device),
            "chosen": torch.zeros(len(ops), dtype=torch.int64, device=device),
            "chosen_late": torch.zeros(len(ops), dtype=torch.int64, device=device),
        }
        self._steps = {"loss": 0, "reward": 0}

    def add(self, name: str, values: Tensor) -> None:
        self._totals[name] += values.mean()
        self._steps[name] += 1

    def add_choices(self, actions: Tensor, *, late: bool) -> None:
        chosen = actions.flatten()
        for name in ("chosen", "chosen_late") if late else ("chosen",):
            self._totals[name].scatter_add_(0, chosen.clamp(min=0), (chosen >= 0).long())

    def check(self) -> None:
        refuse_divergence(self._totals["loss"].item())

    def take(self) -> dict[str, Any]:
        """The mean loss and reward, and each operation's share of the choices, since the last call."""
        self.check()
        means = {name: self._totals[name].item() / steps for name, steps in self._steps.items() if steps}
        record = {**means, "op_share": self._shares("chosen")}
        self._steps = dict.fromkeys(self._steps, 0)
        for name in ("loss", "reward", "chosen"):
            self._totals[name].zero_()
        return record

    def late_shares(self) -> dict[str, float]:
        """Each operation's share of the choices in the second half of the training."""
        return self._shares("chosen_late")

    def _shares(self, name: str) -> dict[str, float]:
        counts = self._totals[name].tolist()
        return {op: count / max(sum(counts), 1) for op, count in zip(self.ops, counts, strict=True)}

    def state_dict(self) -> dict[str, Any]:
        self.check()  # a diverged state must never replace a good checkpoint
        return {"totals": {name: total.clone() for name, total in self._totals.items()}, "steps": dict(self._steps)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, total in self._totals.items():
            total.copy_(state["totals"][name])
        self._steps = dict(state["steps"])
