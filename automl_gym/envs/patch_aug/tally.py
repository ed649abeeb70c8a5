"""Running totals of the training, kept on the device so that a step waits for nothing."""

import math
from typing import Any

import torch
from torch import Tensor

from .actions import Actions

EXPLOSION = 5  # times the first loss
RECOVERY = 0.8  # of the first loss, under which a training that exploded must end


class Tally:
    """`ops` are the names under which choices are counted: the operations, and "none" where that is an action."""

    def __init__(self, actions: Actions, device: torch.device) -> None:
        self.actions, self.ops = actions, ("none", *actions.ops) if actions.always_applied else actions.ops
        self.latest: dict[str, Tensor] = {}  # the last step's mean loss, and its mean reward if it had one
        sums = ("loss", "reward", "first_loss", "peak_loss", "recent_loss")
        self._totals = {name: torch.zeros((), device=device) for name in sums}
        for name in ("chosen", "chosen_late"):
            self._totals[name] = torch.zeros(len(self.ops), dtype=torch.int64, device=device)
        self._steps = {"loss": 0, "reward": 0}

    def add_step(self, losses: Tensor, rewards: Tensor | None) -> None:
        self.latest = {"loss": losses.mean()} | ({} if rewards is None else {"reward": rewards.mean()})
        for name, mean in self.latest.items():
            self._totals[name] += mean
            self._steps[name] += 1
        loss, (first, peak, recent) = self.latest["loss"], self._loss_history()
        first += (first == 0) * loss
        peak.clamp_(min=loss)
        recent.lerp_(loss, 0.3)

    def add_choices(self, actions: Tensor, *, late: bool) -> None:
        chosen = self.actions.operations(actions).flatten() + self.actions.always_applied
        for name in ("chosen", "chosen_late") if late else ("chosen",):
            self._totals[name].scatter_add_(0, chosen.clamp(min=0), (chosen >= 0).long())

    def check(self, *, finished: bool = False) -> None:
        """A loss that shoots up may come down again, so that is judged only once the training has `finished`."""
        refuse_non_finite(self._totals["loss"].item())
        first, peak, recent = (total.item() for total in self._loss_history()) if finished else (0, 0, 0)
        if first > 0 and peak > EXPLOSION * max(first, 1) and recent > RECOVERY * first:
            raise FloatingPointError(
                f"the classifier's loss rose from {first:.3g} to {peak:.3g} and ended at {recent:.3g}: "
                "training has diverged. Try a lower learning_rate"
            )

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

    def state_dict(self) -> dict[str, Any]:
        self.check()  # a diverged state must never replace a good checkpoint
        return {"totals": {name: total.clone() for name, total in self._totals.items()}, "steps": dict(self._steps)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, total in state["totals"].items():
            self._totals[name].copy_(total)
        self._steps, self.latest = dict(state["steps"]), {}

    def _loss_history(self) -> list[Tensor]:
        return [self._totals[name] for name in ("first_loss", "peak_loss", "recent_loss")]

    def _shares(self, name: str) -> dict[str, float]:
        counts = self._totals[name].tolist()
        return {op: count / max(sum(counts), 1) for op, count in zip(self.ops, counts, strict=True)}


def refuse_non_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise FloatingPointError(f"the classifier's loss is {loss}: training has diverged. Try a lower learning_rate")
