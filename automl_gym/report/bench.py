"""The report of a benchmark: the leaderboard, each task's scores, and the learning curves."""

from typing import Any

import numpy as np

from automl_gym.report.aggregate import aggregate_rows, task_rows
from automl_gym.report.page import Page, line_style
from automl_gym.report.policy import add_policy_map
from automl_gym.report.summary import Runs, grouped, planned_order, t_interval
from automl_gym.report.tables import Table, estimate, number, table_of
from automl_gym.runs import RunRecord


def bench_report(record: RunRecord) -> Page:
    """On an unfinished benchmark, shows the runs that have ended."""
    runs = record.result["runs"] if record.result else sorted(record.log, key=planned_order)
    tasks = [task for (task,) in grouped(runs, "task")]
    page = Page("Methods on the benchmark", f"{', '.join(tasks)}; {record.settings['seeds']} seeds")
    if record.result is None:
        page.note(f"This benchmark has not finished. These are its first {len(runs)} runs.")
    if runs:
        page.text("A score of 0 is that of random choices, and 1 that of the task's oracle or its best fixed policy.")
        _add_leaderboard(page, aggregate_rows(runs))
        page.section("Task by task")
        caption = "Means over seeds, with 95% intervals by Student's t. A run that diverged counts as guessing."
        page.table(*task_table(task_rows(runs)), caption)
        _add_curves(page, runs, "score", "Score", "The test score along the way, on a subset but for the last point.")
        _add_curves(page, runs, "mean_reward", "Mean reward", "What the agents are paid.")
        _add_policies(page, record, runs)
    page.settings(record.settings)
    return page


def leaderboard(rows: list[dict[str, Any]]) -> Table:
    ranked = sorted(rows, key=lambda row: -row["iqm"])
    return table_of(
        {
            "Method": [row["method"] for row in ranked],
            "Tasks": [str(row["tasks"]) for row in ranked],
            "Interquartile mean": [estimate(row["iqm"], row["interval"], ".2f") for row in ranked],
            "Mean": [number(row["mean_score"], ".2f") for row in ranked],
        }
    )


def task_table(rows: list[dict[str, Any]]) -> Table:
    return table_of(
        {
            "Task": [row["task"] for row in rows],
            "Method": [row["method"] for row in rows],
            "Score": [estimate(row["score"], row["interval"], ".2f") for row in rows],
            "Accuracy (%)": [estimate(row["accuracy"], None, ".1f", 100) for row in rows],
            "Mean reward": [number(row["mean_reward"], ".3g") for row in rows],
            "Time (s)": [number(row["train_seconds"], ",.1f") for row in rows],
            "Trouble": [f"{row['diverged']} diverged" if row["diverged"] else "" for row in rows],
        }
    )


def _add_leaderboard(page: Page, rows: list[dict[str, Any]]) -> None:
    caption = "The mean of the middle half of a method's runs, with a 95% interval from a stratified bootstrap."
    with page.chart(caption, height=0.9 + 0.32 * len(rows)) as axes:
        for place, row in enumerate(rows):
            colour = line_style(place)["color"]
            axes.plot(row["interval"] or [row["iqm"]] * 2, [place] * 2, color=colour, linewidth=9, alpha=0.35)
            axes.plot(row["iqm"], place, "|", color=colour, markersize=16, markeredgewidth=2.5)
        axes.set_yticks(range(len(rows)), [row["method"][:40] for row in rows])
        axes.set(xlabel="Interquartile mean of the scores", ylim=(len(rows) - 0.5, -0.5))
    page.table(*leaderboard(rows))


def _add_curves(page: Page, runs: Runs, figure: str, label: str, caption: str) -> None:
    methods = [method for (method,) in grouped(runs, "method")]
    tasks = grouped([run for run in runs if all(point.get(figure) is not None for point in run["curve"])], "task")
    if not tasks:
        return
    lines = {}
    caption += " Each line is a mean over seeds, inside its 95% interval if there are three or more."
    with page.panels(len(tasks), caption) as panels:
        for axes, ((task,), own) in zip(panels, tasks.items(), strict=True):
            for (method,), seeds in grouped(own, "method").items():
                style, steps = line_style(methods.index(method)), [point["step"] for point in seeds[0]["curve"]]
                values = np.array([[point[figure] for point in run["curve"]] for run in seeds]).T
                (lines[method],) = axes.plot(steps, values.mean(1), **style)
                if len(seeds) > 2:
                    low, high = np.array([t_interval(point) for point in values.tolist()]).T
                    axes.fill_between(steps, low, high, color=style["color"], alpha=0.15, linewidth=0)
            axes.set(title=task, xlabel="Step", ylabel=label)
        panels[0].figure.legend(lines.values(), [name[:30] for name in lines], loc="outside right upper")


def _add_policies(page: Page, record: RunRecord, runs: Runs) -> None:
    """On each task, the first seed of the learner with the best mean score."""
    for (task,), own in grouped([run for run in runs if run.get("entropy") is not None], "task").items():
        best = max(grouped(own, "method").values(), key=lambda seeds: np.mean([run["score"] for run in seeds]))[0]
        add_policy_map(
            page, record.folder / best["folder"], f"What {best['method']} found on {task}, seed {best['seed']}"
        )
