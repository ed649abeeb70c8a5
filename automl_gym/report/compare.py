"""The report of a comparison, and of separate runs side by side."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from automl_gym.report.augment import accuracy_curve, accuracy_name, plain_name, scored_on, subject
from automl_gym.report.classes import accuracy_figures
from automl_gym.report.logs import curve
from automl_gym.report.page import COLOURS, Page, line_style
from automl_gym.report.pictures import add_grad_cams
from automl_gym.report.policy import add_policy, add_policy_map
from automl_gym.report.summary import Runs, grouped, planned_order, summarise
from automl_gym.report.tables import Table, estimate, number, table_of
from automl_gym.runs import RunRecord, read_run

MAX_POLICIES = 3
TABLE_CAPTION = (
    "Means over seeds, with 95% intervals by Student's t. Differences are in points and paired by seed. "
    "Time is for training alone. Entropy is the policy's at the end, in nats."
)


def compare_report(record: RunRecord) -> Page:
    """On an unfinished comparison, shows the runs that have ended."""
    settings, result = record.settings, record.result
    runs = result["runs"] if result else sorted(record.log, key=planned_order)
    budget = f"{settings['env']['epochs']} epochs, {settings['seeds']} seeds"
    page = Page("Ways of augmenting, compared", f"{subject(settings)}, {budget}")
    if result is None:
        page.note(f"This comparison has not finished. These are its first {len(runs)} runs.")
    if runs:
        page.table(*summary_table(summarise(runs), settings), TABLE_CAPTION)
        if result and result["notes"]:
            page.text(" ".join(result["notes"]))
        _add_details(page, record, runs)
    page.settings(settings)
    return page


def side_by_side_report(records: Mapping[str, RunRecord]) -> Page:
    """Of named runs of `augment` on the same data."""
    page = Page("Classifiers side by side")
    rows = [
        [
            *(name, plain_name(run.settings["agent"]), subject(run.settings), run.result and run.result["steps"]),
            run.result and ", ".join(map(" ".join, accuracy_figures(run.result, scored_on(run.settings)).items())),
        ]
        for name, run in records.items()
    ]
    page.table(["Run", "Agent", "Training", "Steps", "Result"], rows)
    _add_curves(page, {name: [record] for name, record in records.items()})
    add_grad_cams(page, {name: record.folder for name, record in records.items()})
    return page


def summary_table(rows: list[dict[str, Any]], settings: dict[str, Any]) -> Table:
    """On uneven classes the balanced accuracy comes first, and the differences are in it."""
    name, balanced = accuracy_name(settings), is_uneven(rows)
    differences = [row["balanced_difference" if balanced else "difference"] or {} for row in rows]
    return table_of(
        {
            "Method": [row["method"] for row in rows],
            "Grid": [row["grid"] for row in rows],
            f"Balanced {name.lower()} (%)": [
                _percent(row["balanced_accuracy"], row["balanced_interval"]) if balanced else "" for row in rows
            ],
            f"{name} (%)": [_percent(row["test_accuracy"], None if balanced else row["interval"]) for row in rows],
            f"Against {rows[0]['method']}": [
                estimate(d.get("mean"), d.get("interval"), "+.2f", 100) for d in differences
            ],
            "Wins": [f"{d['wins']}/{d['pairs']}" if d else "" for d in differences],
            "Time (s)": [number(row["train_seconds"], ",.1f") for row in rows],
            "Entropy": [number(row["entropy"], ".2f") for row in rows],
            "Trouble": [
                ", ".join(f"{row[how]} {how}" for how in ("collapsed", "diverged") if row[how]) for row in rows
            ],
        }
    )


def is_uneven(figures: list[dict[str, Any]]) -> bool:
    """Whether the plain accuracy of any of these runs, or rows, is not the balanced one."""
    scored = [each for each in figures if each["test_accuracy"] is not None]
    known = all(each.get("balanced_accuracy") is not None for each in scored)
    return known and any(len(accuracy_figures(each)) > 1 for each in scored)


def _percent(share: float | None, interval: list[float] | None) -> str:
    return estimate(share, interval and np.clip(interval, 0, 1).tolist(), ".2f", 100)


def _add_details(page: Page, record: RunRecord, runs: Runs) -> None:
    rows = grouped([run for run in runs if not run["error"]], "method", "grid")
    one_grid = len({grid for _, grid in rows}) == 1
    named = {method if one_grid else f"{method}, {grid}": own for (method, grid), own in rows.items()}
    if named:
        name = accuracy_name(record.settings)
        figure, name = ("balanced_accuracy", f"Balanced {name.lower()}") if is_uneven(runs) else ("test_accuracy", name)
        _add_scores(page, named, figure, name)
    folders = {name: [record.folder / run["folder"] for run in own] for name, own in named.items()}
    records = {name: list(map(read_run, own)) for name, own in folders.items() if all(map(Path.is_dir, own))}
    if records:
        _add_curves(page, records)
    learners = [name for name in records if named[name][0]["entropy"] is not None]
    for name in learners[-MAX_POLICIES:]:
        first, whose = records[name][0], f"{name}, seed {named[name][0]['seed']}"
        add_policy_map(page, first.folder, f"What was found by {whose}")
        add_policy(page, first, f"The policy of {whose}")
    add_grad_cams(page, {name: own[0].folder for name, own in records.items()})
    page.section("Every run", "`automl-gym report FOLDER` writes a run's own report.")
    lines = [[run["folder"], run["error"] or f"{run['test_accuracy']:.2%}", run["train_seconds"]] for run in runs]
    page.table(["Folder", "Accuracy", "Time (s)"], lines)


def _add_scores(page: Page, rows: Mapping[str, Runs], figure: str, measure: str) -> None:
    with page.chart("A dot is one seed, and the bar their mean.", height=0.8 + 0.32 * len(rows)) as axes:
        for place, (own, colour) in enumerate(zip(rows.values(), itertools.cycle(COLOURS))):
            scores = [100 * run[figure] for run in own]
            axes.plot(scores, [place] * len(scores), "o", color=colour, alpha=0.55)
            axes.plot(np.mean(scores), place, "|", color=colour, markersize=16, markeredgewidth=2.5)
        axes.set_yticks(range(len(rows)), [name[:40] for name in rows])
        axes.set(xlabel=f"{measure} (%)", ylim=(len(rows) - 0.5, -0.5))


def _add_curves(page: Page, rows: Mapping[str, list[RunRecord]]) -> None:
    caption = "A line for each run. The loss is on augmented images. Accuracy is on a subset, but for the last point."
    with page.chart(caption, columns=2, height=max(3, 0.2 * len(rows))) as (left, right):
        lines = []
        for place, own in enumerate(rows.values()):
            style = line_style(place) | {"linewidth": 1, "alpha": 0.8}
            for record in own:
                (line,) = left.plot(*curve(record.log, "loss"), **style)
                right.plot(*accuracy_curve(record), marker=".", **style)
            lines.append(line)
        left.set(xlabel="Epoch", ylabel="Training loss")
        right.set(xlabel="Epoch", ylabel="Accuracy (%)", xlim=left.get_xlim())
        left.figure.legend(lines, [name[:30] for name in rows], loc="outside right upper")
