"""The statistics of a benchmark: each task's mean score, and the interquartile mean over all of them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from automl_gym.report.summary import Runs, grouped, mean_of, t_interval, values_of

RESAMPLES = 2000
METRICS = {"score": "score", "accuracy": "accuracy", "return": "mean_reward"}  # marl-eval's names, and ours


def task_rows(runs: Runs) -> list[dict[str, Any]]:
    """For each task and method, means over the seeds. `interval` is the score's."""
    return [
        {
            "task": task,
            "method": method,
            "seeds": len(own),
            **{name: mean_of(own, name) for name in ("score", "accuracy", "mean_reward", "train_seconds")},
            "interval": t_interval(values_of(own, "score")),
            "diverged": sum(bool(run["error"]) for run in own),
        }
        for (task, method), own in grouped(runs, "task", "method").items()
    ]


def aggregate_rows(runs: Runs) -> list[dict[str, Any]]:
    """For each method, over all its tasks and seeds."""
    rows = []
    for (method,), own in grouped(runs, "method").items():
        scores = [values_of(seeds, "score") for seeds in grouped(own, "task").values()]
        figures = {"iqm": float(interquartile_mean(*scores)), "interval": iqm_interval(scores)}
        rows.append({"method": method, "tasks": len(scores), **figures, "mean_score": mean_of(own, "score")})
    return rows


def interquartile_mean(*scores: Any, axis: int = -1) -> Any:
    """The mean of the middle half of all tasks' runs, pooled (Agarwal et al., 2021)."""
    return stats.trim_mean(np.concatenate(scores, axis), 0.25, axis)


def iqm_interval(scores: Sequence[Sequence[float]], resamples: int = RESAMPLES) -> list[float] | None:
    """A 95% interval from a stratified bootstrap, which draws each task's seeds anew. One seed has none.

    The bootstrap's own percentiles are far too narrow for a few seeds, so its standard error goes into Student's t.
    """
    if (seeds := min(map(len, scores))) < 2:
        return None
    centre = float(interquartile_mean(*scores))
    # Only the spread within the middle half moves the estimate, so only that gives degrees of freedom (Satterthwaite).
    quartiles = np.quantile(np.concatenate(scores), [0.25, 0.75])
    spreads = np.array([np.var(np.clip(each, *quartiles)) for each in scores])
    tasks = spreads.sum() ** 2 / (spreads**2).sum() if (spreads**2).any() else 1
    error = stats.bootstrap(
        scores, interquartile_mean, n_resamples=resamples, method="percentile", rng=0
    ).standard_error
    margin = float(stats.t.ppf(0.975, tasks * (seeds - 1)) * error * math.sqrt(seeds / (seeds - 1)))
    return [centre - margin, centre + margin]


def marl_eval_layout(runs: Runs) -> dict[str, Any]:
    """Environment, task, algorithm, run, and then each step's metrics, every one as a list of a single value."""
    points = [point for run in runs for point in run["curve"]]
    # marl-eval needs the same metrics everywhere, so one that any point lacks is left out.
    names = {metric: name for metric, name in METRICS.items() if len(values_of(points, name)) == len(points)}

    def metrics(figures: dict[str, Any]) -> dict[str, list[float]]:
        return {metric: [figures[name]] for metric, name in names.items()}

    tasks: dict[str, Any] = {}
    for run in runs:
        steps = {f"step_{i}": {"step_count": point["step"]} | metrics(point) for i, point in enumerate(run["curve"], 1)}
        seeds = tasks.setdefault(run["task"], {}).setdefault(run["method"], {})
        seeds[f"seed_{run['seed']}"] = steps | {"absolute_metrics": metrics(run)}
    return {"automl_gym": tasks}
