"""The Pareto front of a search, and its hypervolume."""

from collections.abc import Sequence

import numpy as np

from automl_gym.envs.sr_search.candidate import Candidate
from automl_gym.sr.space import Space

COST_REFERENCE = 1.1
PAPERS_COSTS = ("mult_adds", "parameters")


def objectives(candidates: Sequence[Candidate], costs: Sequence[str] = PAPERS_COSTS) -> np.ndarray:
    """Eq. 1 as `[n, 1 + costs]`, all to be minimised: -PSNR, and the logarithm of each cost."""
    table = np.array([[c.psnr, *(getattr(c, cost) for cost in costs)] for c in candidates], float)
    table = table.reshape(-1, 1 + len(costs))
    return np.column_stack([-table[:, 0], np.log(table[:, 1:])])


def pareto_front(candidates: Sequence[Candidate], costs: Sequence[str] = PAPERS_COSTS) -> list[Candidate]:
    """The scored candidates that no other matches on every objective and beats on one, cheapest first."""
    from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

    if not candidates:
        return []
    best = NonDominatedSorting().do(objectives(candidates, costs), only_non_dominated_front=True)
    return sorted((candidates[i] for i in best), key=lambda c: (*(getattr(c, cost) for cost in costs), c.architecture))


class Hypervolume:
    """Volume in dB above `floor`, over log costs that run from 0 at the space's cheapest to 1 at its dearest."""

    def __init__(self, space: Space, floor: float) -> None:
        from pymoo.indicators.hv import HV

        self.floor, self._costs, self._lowest = floor, space.objectives, np.log(space.lowest)
        self._range = np.maximum(np.log(space.highest) - self._lowest, 1e-9)
        self._indicator = HV(ref_point=np.array([-floor, *[COST_REFERENCE] * len(self._costs)]))

    def scaled(self, costs: np.ndarray) -> np.ndarray:
        """`[..., costs]` on the scale from 0 to 1."""
        return (np.log(costs) - self._lowest) / self._range

    def points(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """`[n, 1 + costs]`: -PSNR and the scaled costs."""
        points = objectives(candidates, self._costs)
        points[:, 1:] = (points[:, 1:] - self._lowest) / self._range
        return points

    def heights(self, points: np.ndarray, scaled_costs: np.ndarray) -> np.ndarray:
        """For each of `[n, costs]`, the best PSNR of the `points` that cost no more, or the floor."""
        affordable = (points[:, 1:] <= scaled_costs[:, None] + 1e-12).all(axis=2)
        return np.where(affordable, -points[:, 0], self.floor).max(axis=1, initial=self.floor)

    def of_points(self, points: np.ndarray) -> float:
        return float(self._indicator(points)) if len(points) else 0.0

    def __call__(self, candidates: Sequence[Candidate]) -> float:
        return self.of_points(self.points(candidates))
