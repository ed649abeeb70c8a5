"""The statistics of a comparison: means over seeds, their intervals, and paired differences."""

import itertools
import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from scipy import special

Runs = list[dict[str, Any]]


def t_interval(values: Sequence[float]) -> list[float] | None:
    """The 95% interval for the mean, by Student's t. One value has none."""
    if (count := len(values)) < 2:
        return None
    margin = float(special.stdtrit(count - 1, 0.975)) * stdev(values) / math.sqrt(count)
    return [fmean(values) - margin, fmean(values) + margin]


def grouped(runs: Runs, *names: str) -> dict[tuple[Any, ...], Runs]:
    """The runs that share each set of values for these names, in the order of first appearance."""
    groups: dict[tuple[Any, ...], Runs] = {}
    for run in runs:
        groups.setdefault(tuple(run[name] for name in names), []).append(run)
    return groups


def planned_order(run: dict[str, Any]) -> tuple[int, int]:
    """A key that sorts runs, which end in any order, by their row's number and their seed."""
    return int(run["folder"].removeprefix("runs/").partition("-")[0]), run["seed"]


def paired_difference(runs: Runs, others: Runs, name: str = "test_accuracy") -> dict[str, Any] | None:
    """Over the seeds that both finished. One seed gives both the same first weights and batches."""
    theirs = {run["seed"]: run[name] for run in others if run.get(name) is not None}
    gaps = [run[name] - theirs[run["seed"]] for run in runs if run.get(name) is not None and run["seed"] in theirs]
    if not gaps:
        return None
    wins = sum(gap > 0 for gap in gaps)
    return {"mean": fmean(gaps), "interval": t_interval(gaps), "wins": wins, "pairs": len(gaps)}


def summarise(runs: Runs) -> list[dict[str, Any]]:
    """A row for each method and grid. Its `difference` is from the first method, on the same grid if that has it."""
    rows = grouped(runs, "method", "grid")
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
                "interval": t_interval(values_of(finished, "test_accuracy")),
                "difference": None if baseline is own else paired_difference(own, baseline),
                **balanced_figures(finished, None if baseline is own else baseline),
                "collapsed": sum(bool(run["warning"]) for run in finished),
                "diverged": len(own) - len(finished),
            }
        )
    return summary


def balanced_figures(runs: Runs, baseline: Runs | None) -> dict[str, Any]:
    """The same for the mean of the classes' recalls."""
    return {
        "balanced_accuracy": mean_of(runs, "balanced_accuracy"),
        "balanced_interval": t_interval(values_of(runs, "balanced_accuracy")),
        "balanced_difference": baseline and paired_difference(runs, baseline, "balanced_accuracy"),
    }


def all_differences(runs: Runs) -> list[dict[str, Any]]:
    """Every row less every earlier row."""
    return [
        {"method": method, "grid": grid, "minus_method": earlier[0], "minus_grid": earlier[1], **difference}
        for (earlier, others), ((method, grid), own) in itertools.combinations(
            grouped(runs, "method", "grid").items(), 2
        )
        if (difference := paired_difference(own, others)) is not None
    ]


def values_of(runs: Runs, name: str) -> list[float]:
    return [run[name] for run in runs if run.get(name) is not None]


def mean_of(runs: Runs, name: str) -> float | None:
    return fmean(values) if (values := values_of(runs, name)) else None
