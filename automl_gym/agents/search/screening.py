"""Choosing which children to train: costs are known beforehand, so only PSNR has to be predicted."""

import warnings
from collections.abc import Sequence

import numpy as np

from automl_gym.envs.sr_search import Scoreboard
from automl_gym.envs.sr_search.front import COST_REFERENCE, Hypervolume
from automl_gym.sr.space import Genome, Space

MAX_EXAMPLES = 300  # the fit's time grows with the cube of this
POSITION_WEIGHT = 0.3
BEST_EVERY = 4  # picks go to PSNR alone: the front's dear end has little volume, but it is what people train in full
QUANTILES = np.array([-1.28, -0.52, 0.0, 0.52, 1.28, 2.33])  # of the normal distribution
QUANTILE_WEIGHTS = np.array([0.2, 0.2, 0.2, 0.2, 0.18, 0.02])


def screen(board: Scoreboard, children: Sequence[Genome], count: int) -> list[Genome]:
    """The `count` children that are expected to add the most hypervolume, each given those picked before it."""
    scored = {genome: c.psnr for genome, c in board.results.items() if c.psnr is not None}
    if len(scored) < 2:
        return list(children[:count])
    known, psnr, pool = np.array(list(scored)), np.array(list(scored.values())), np.array(children)
    mean, spread = predict_psnr(board.space, known[-MAX_EXAMPLES:], psnr[-MAX_EXAMPLES:], pool)
    volume = Hypervolume(board.space, floor=max(psnr.min() - psnr.std(), board.min_psnr))
    front, points = volume.points(board.front()), np.column_stack([-mean, volume.scaled(board.space.costs(pool))])
    outcomes = mean[:, None] + spread[:, None] * QUANTILES
    picked: list[int] = []
    for turn in range(1, count + 1):
        gains = expected_gains(front, points[:, 1:], outcomes, volume.floor) if turn % BEST_EVERY else mean + spread
        gains[picked] = -np.inf
        picked.append(int(gains.argmax()))
        front = np.vstack([front, points[picked[-1]]])
    return [children[index] for index in picked]


def expected_gains(front: np.ndarray, costs: np.ndarray, outcomes: np.ndarray, floor: float) -> np.ndarray:
    """The hypervolume that each of `costs [n, k]` adds to `front [m, 1 + k]`, averaged over PSNR `outcomes [n, q]`.

    Several costs rise almost as one, so the front is taken as a staircase over their mean.
    """
    order = front[:, 1:].mean(axis=1).argsort()
    edges = np.r_[0, front[order, 1:].mean(axis=1), COST_REFERENCE]
    heights = np.maximum.accumulate(np.r_[floor, -front[order, 0]])
    sides = COST_REFERENCE - np.maximum(edges, costs.mean(axis=1, keepdims=True))
    areas = -np.diff(sides ** costs.shape[1], axis=1)
    rises = outcomes[:, :, None] - heights
    gains = (rises.clip(min=0) * areas[:, None]).sum(axis=2) @ QUANTILE_WEIGHTS
    shortfalls = np.where(areas > 0, rises[:, -1], -np.inf).max(axis=1)
    return np.where(gains > 0, gains, shortfalls)  # among the hopeless, the nearest miss comes first


def predict_psnr(space: Space, known: np.ndarray, psnr: np.ndarray, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation for each of `pool`, from a Gaussian process fitted to the `known` genomes' `psnr`."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    features = describe(space, np.vstack([known, pool]))
    kernel = ConstantKernel(2, (0.1, 100)) * Matern(8, (1, 100), nu=2.5) + WhiteKernel(0.05, (1e-3, 1))
    process = GaussianProcessRegressor(kernel, normalize_y=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a bound that is reached is no fault
        process.fit(features[: len(known)], psnr)
    return process.predict(features[len(known) :], return_std=True)


def describe(space: Space, genomes: np.ndarray) -> np.ndarray:
    """Standardised features: of the whole network, which carry over to unseen cells, and, weaker, of each position."""
    per_choice = np.array([[np.log(cell.filters), cell.reach, *cell.traits] for cell in space.choices], float)
    cells = per_choice[genomes]
    whole = np.column_stack([np.log(space.costs(genomes)), np.log(2 + cells[..., 1].sum(axis=1)), cells.mean(axis=1)])
    return np.hstack([_standardised(whole), POSITION_WEIGHT * _standardised(cells.reshape(len(genomes), -1))])


def _standardised(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-6)
