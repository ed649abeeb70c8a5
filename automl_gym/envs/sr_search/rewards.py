"""What an episode pays: for PSNR alone, as in the paper, or for the hypervolume that its network adds."""

from itertools import islice

import numpy as np

from automl_gym.envs.sr_search.candidate import Candidate
from automl_gym.envs.sr_search.scoreboard import Scoreboard
from automl_gym.sr.space import Genome

LOWEST_REWARD = 0.0
HIGHEST_REWARD = 100.0
USUAL_PSNR = 30.0
FRONT_MARKS = 16
RIDGE, MAX_EXAMPLES = 1.0, 2000


def mse_reward(psnr: float, reference_psnr: float = USUAL_PSNR) -> float:
    """Eq. 3, min(reference MSE / MSE, 100): 1 for a model as good as the reference, 2 for one with half its error."""
    return min(10 ** (min(psnr - reference_psnr, 100) / 10), HIGHEST_REWARD)


class FrontTracker:
    """Follows the front through a scoreboard's results in their order, so that the gains add up to the hypervolume."""

    def __init__(self, board: Scoreboard) -> None:
        self._board, self._volume, self._seen = board, 0.0, 0
        self._points = board.volume.points([])
        self._unclaimed: dict[str, float] = {}

    def claim(self, candidate: Candidate) -> float:
        """The hypervolume that it added when it was scored, the first time that an episode asks, and then 0.

        For one that the search has not scored, it is what it would add.
        """
        self._catch_up()
        return self._unclaimed.pop(candidate.architecture, None) or self._gain(candidate)

    def summary(self) -> np.ndarray:
        """The front's height at evenly spaced costs, as a share of its highest, and the share of the budget spent."""
        self._catch_up()
        volume, marks = self._board.volume, np.linspace(0, 1, FRONT_MARKS + 1)[1:, None]
        heights = volume.heights(self._points, marks) - volume.floor
        return np.append(heights / max(heights.max(), 1e-9), self._seen / self._board.budget)

    def _catch_up(self) -> None:
        results = self._board.results
        for candidate in reversed(list(islice(reversed(results.values()), len(results) - self._seen))):
            if gain := self._gain(candidate):
                self._unclaimed[candidate.architecture] = gain
                self._points = np.vstack([self._points, self._board.volume.points([candidate])])
                self._volume += gain * self._board.whole
        self._seen = len(results)

    def _gain(self, candidate: Candidate) -> float:
        volume = self._board.volume
        point = volume.points(self._board.feasible([candidate]))
        if not len(point) or -point[0, 0] <= volume.heights(self._points, point[:, 1:])[0]:
            return 0.0
        return max(0.0, volume.of_points(np.vstack([self._points, point])) - self._volume) / self._board.whole


class PsnrEstimate:
    """A ridge regression of the scores so far on their cells' features. It stands in once the budget is spent."""

    def __init__(self, board: Scoreboard) -> None:
        self._board, self._features = board, np.array([cell.features for cell in board.space.choices], float)
        self._fit: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def __call__(self, genome: Genome) -> float | None:
        """None if every evaluation failed."""
        if self._fit is None:
            scored = {genome: c.psnr for genome, c in self._board.results.items() if c.psnr is not None}
            if not scored:
                return None
            inputs = np.array([self._describe(genome) for genome in scored])[-MAX_EXAMPLES:]
            psnr, centre = np.array(list(scored.values()))[-MAX_EXAMPLES:], inputs.mean(axis=0)
            inputs -= centre
            weights = np.linalg.solve(inputs.T @ inputs + RIDGE * np.eye(len(centre)), inputs.T @ (psnr - psnr.mean()))
            self._fit = centre, weights, psnr
        centre, weights, psnr = self._fit
        return float(np.clip(psnr.mean() + (self._describe(genome) - centre) @ weights, psnr.min(), psnr.max()))

    def _describe(self, genome: Genome) -> np.ndarray:
        """Counts over the whole network and, weaker, each position's features."""
        cells = self._features[list(genome)]
        return np.concatenate([cells.sum(axis=0), 0.3 * cells.ravel()])
