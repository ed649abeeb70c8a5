"""The Pareto front of a search, and its hypervolume."""

from collections.abc import Sequence

import numpy as np

from automl_gym.envs.sr_search.candidate import Candidate
from automl_gym.sr.space import Space

COST_REFERENCE = 1.1


def objectives(candidates: Sequence[Candidate]) -> np.ndarray:
    """Eq. 1 as `[n, 3]`, all to be minimised: -PSNR, log mult-adds, log parameters. Log latency may be a fourth."""
    costs = [[c.mult_adds, c.parameters, *([] if c.latency is None else [c.latency])] for c in candidates]
    return np.column_stack([-np.array([c.psnr for c in candidates], float), np.log(costs)])


def pareto_front(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The scored candidates that no other matches on every objective and beats on one, cheapest first."""
    from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

    if not candidates:
        return []
    best = NonDominatedSorting().do(objectives(candidates), only_non_dominated_front=True)
    return sorted((candidates[index] for index in best), key=lambda c: (c.mult_adds, c.parameters, c.architecture))


class Hypervolume:
    """Volume in dB above `floor`, over log costs that run from 0 at the space's cheapest to 1 at its dearest."""

    def __init__(self, space: Space, floor: float) -> None:
        from pymoo.indicators.hv import HV

        self.floor, self._cheapest = floor, np.log(space.cheapest)
        self._range = np.maximum(np.log(np.minimum(space.dearest, space.limits)) - self._cheapest, 1e-9)
        self._indicator = HV(ref_point=np.array([-floor, COST_REFERENCE, COST_REFERENCE]))

    def points(self, psnr: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """PSNR `[n]` and costs `[n, 2]` to points `[n, 3]`."""
        return np.column_stack([-psnr, (np.log(costs) - self._cheapest) / self._range])

    def of_points(self, points: np.ndarray) -> float:
        return float(self._indicator(points)) if len(points) else 0.0

    def points_of(self, candidates: Sequence[Candidate]) -> np.ndarray:
        table = np.array([(c.psnr, c.mult_adds, c.parameters) for c in candidates], float).reshape(-1, 3)
        return self.points(table[:, 0], table[:, 1:])

    def __call__(self, candidates: Sequence[Candidate]) -> float:
        return self.of_points(self.points_of(candidates))
