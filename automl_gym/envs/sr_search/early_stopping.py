"""Which candidates are worth training further: successive halving, with the front in place of a ranking."""

import numpy as np

MARGIN = 0.03  # dB by which a candidate may trail its rivals and go on: about the noise of an early score
MIN_RIVALS = 2


class Rung:
    """The scores at one fidelity, in the order asked for. A decision depends only on the candidates before it."""

    def __init__(self, objectives: int) -> None:
        self._costs, self._scores = np.empty((0, objectives)), np.empty(0)
        self._gains: list[float] = []

    def admits(self, costs: np.ndarray, score: float) -> bool:
        """Enters a candidate, and says whether it goes on: that is, unless `MIN_RIVALS` as cheap have done better."""
        rivals = int(((self._costs <= costs).all(axis=1) & (self._scores > score + MARGIN)).sum())
        self._costs, self._scores = np.vstack([self._costs, costs]), np.append(self._scores, score)
        return rivals < MIN_RIVALS

    def note_gain(self, gain: float) -> None:
        """Takes what a candidate went on to gain between this fidelity and the full one."""
        self._gains.append(gain)

    def expected_gain(self) -> float:
        return float(np.median(self._gains)) if self._gains else 0.0
