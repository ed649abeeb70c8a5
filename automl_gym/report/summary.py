"""The statistics of a comparison: means over seeds, bootstrap intervals and paired differences."""

import itertools
import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy import special

Runs = list[dict[str, Any]]
RESAMPLES = 10_000


def bootstrap_interval(values: Sequence[float]) -> list[float] | None:
    """A 95% interval for the mean, by the expanded percentile method. One value has none.

    The plain percentile interval is far too narrow for a few seeds. Here its tails are cut to match Student's t.
    """
    if (count := len(values)) < 2:
        return None
    tail = special.ndtr(math.sqrt(count / (count - 1)) * special.stdtrit(count - 1, 0.025))
    means = np.random.default_rng(0).choice(values, (RESAMPLES, count)).mean(1)
    return np.quantile(means, [tail, 1 - tail]).tolist()


def by_row(runs: Runs) -> dict[tuple[str, str], Runs]:
    """The runs of each (method, grid), in the order of first appearance."""
    rows: dict[tuple[str, str], Runs] = {}
    for run in runs:
        rows.setdefault((run["method"], run["grid"]), []).append(run)
    return rows


def paired_difference(runs: Runs, others: Runs) -> dict[str, Any] | None:
    """In accuracy, over the seeds that both finished. One seed gives both the same first weights and batches."""
    theirs = {run["seed"]: run["test_accuracy"] for run in others if not run["error"]}
    gaps = [run["test_accuracy"] - theirs[run["seed"]] for run in runs if not run["error"] and run["seed"] in theirs]
    if not gaps:
        return None
    wins = sum(gap > 0 for gap in gaps)
    return {"mean": fmean(gaps), "interval": bootstrap_interval(gaps), "wins": wins, "pairs": len(gaps)}


def summarise(runs: Runs) -> list[dict[str, Any]]:
    """A row for each method and grid. Its `difference` is from the first method, on the same grid if that has it."""
    rows = by_row(runs)
    summary = []
    for (method, grid), own in rows.items():
        first = next(iter(rows))
        baseline = rows.get((first[0], grid), rows[first])
        finished = [run for run in own if not run["error"]]
        summary.append(
            {
                "method": method,
                "grid": grid,
                "seeds": len(finished),
                **{name: mean_of(finished, name) for name in ("test_accuracy", "train_seconds", "entropy")},
                "interval": bootstrap_interval([run["test_accuracy"] for run in finished]),
                "difference": None if baseline is own else paired_difference(own, baseline),
                "collapsed": sum(bool(run["warning"]) for run in finished),
                "diverged": len(own) - len(finished),
            }
        )
    return summary


def all_differences(runs: Runs) -> list[dict[str, Any]]:
    """Every row less every earlier row."""
    return [
        {"method": method, "grid": grid, "minus_method": earlier[0], "minus_grid": earlier[1], **difference}
        for (earlier, others), ((method, grid), own) in itertools.combinations(by_row(runs).items(), 2)
        if (difference := paired_difference(own, others)) is not None
    ]


def mean_of(runs: Runs, name: str) -> float | None:
    values = [run[name] for run in runs if run[name] is not None]
    return fmean(values) if values else None
