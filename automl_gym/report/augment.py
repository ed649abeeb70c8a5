"""The report of one classifier's training."""

import math
from typing import Any

import numpy as np

from automl_gym.envs.patch_aug.viewer import op_colour
from automl_gym.report.classes import accuracy_figures, add_classes
from automl_gym.report.gradcam import IMPORTANCE_BINS
from automl_gym.report.page import Page
from automl_gym.report.pictures import add_grad_cams, add_last_step
from automl_gym.runs import RunRecord

Log = list[dict[str, Any]]
IMPORTANCE_WINDOWS = 12  # one batch alone has too few patches in a bin to show fifteen shares


def augment_report(record: RunRecord) -> Page:
    """Works on an unfinished run too."""
    settings, result, log = record.settings, record.result, record.log
    subtitle = f"{settings['model']} on {settings['data']}, {grid_name(settings['env']['grid'])} grid"
    page = Page(f"Patch augmentation by {settings['agent']}", subtitle)
    if result is None:
        page.note("This training has not finished.")
    else:
        figures = {
            **accuracy_figures(result, accuracy_name(settings).split()[0]),
            "Training": f"{result['train_seconds']:,.0f} s",
            "Steps": result["steps"],
        }
        page.headline(figures | ({} if result["entropy"] is None else {"Final entropy": f"{result['entropy']:.2f}"}))
        if result["warning"]:
            page.note(result["warning"])
        if result["notes"]:
            page.text(" ".join(result["notes"]))
    if log:
        _add_curves(page, record)
        add_classes(page, record.folder, result)
        add_policy(page, log)
    add_last_step(page, record.folder)
    add_grad_cams(page, {settings["agent"]: record.folder})
    page.settings(settings | {"agent_settings": (result or {}).get("agent_settings")})
    return page


def grid_name(grid: int | list[int] | tuple[int, int]) -> str:
    return "{}×{}".format(*((grid, grid) if isinstance(grid, int) else grid))


def accuracy_name(settings: dict[str, Any]) -> str:
    return "Validation accuracy" if settings["env"]["validation"] else "Test accuracy"


def curve(log: Log, name: str) -> tuple[list[float], list[Any]]:
    records = [record for record in log if record.get(name) is not None]
    return [record["epoch"] for record in records], [record[name] for record in records]


def accuracy_curve(record: RunRecord) -> tuple[list[float], list[float]]:
    """In percent: on a subset along the way, and on all the images at the end."""
    epochs, scores = curve(record.log, "subset_accuracy")
    if record.result is not None:
        epochs, scores = [*epochs, record.log[-1]["epoch"]], [*scores, record.result["test_accuracy"]]
    return epochs, [100 * score for score in scores]


def _add_curves(page: Page, record: RunRecord) -> None:
    caption = "The loss is on augmented images. Accuracy is on a subset of the images, but for the last point."
    with page.chart(caption, columns=2, height=2.8) as (left, right):
        left.plot(*curve(record.log, "loss"))
        left.set(xlabel="Epoch", ylabel="Training loss")
        right.plot(*accuracy_curve(record), "o-", markersize=3)
        right.set(xlabel="Epoch", ylabel=f"{accuracy_name(record.settings)} (%)", xlim=left.get_xlim())


def add_policy(page: Page, log: Log, heading: str = "The policy") -> None:
    """Adds nothing for a method that chooses no operations."""
    epochs, shares = curve(log, "op_share")
    if not any(sum(share.values()) for share in shares):
        return
    ops = list(shares[0])
    page.section(heading)
    if any("reward" in record for record in log):
        caption = "Random patches have the entropy of the dashed line; a policy with one answer has none."
        with page.chart(caption, columns=2, height=2.6) as (left, right):
            left.plot(*curve(log, "entropy"))
            left.axhline(math.log(len(ops)), color="#94a3b8", linestyle="--", linewidth=1)
            left.set(xlabel="Epoch", ylabel="Entropy (nats)", ylim=(0, 1.08 * math.log(len(ops))))
            right.plot(*curve(log, "reward"))
            right.set(xlabel="Epoch", ylabel="Mean reward")
    with page.chart("Each operation's share of the agents' choices.", height=3.4) as axes:
        _stack(axes, epochs, np.array([list(share.values()) for share in shares]), ops)
        axes.set(ylabel="Share")
        axes.figure.legend(loc="outside right upper", reverse=True, fontsize=8)
    _add_importance(page, log, ops)


def _add_importance(page: Page, log: Log, ops: list[str]) -> None:
    epochs, counts = map(np.array, curve(log, "ops_by_importance"))
    if len(epochs) < 2:
        return
    windows = np.array_split(np.arange(len(epochs)), min(len(epochs), IMPORTANCE_WINDOWS))
    pooled = np.stack([counts[window].sum(0) for window in windows])  # [windows, bins, ops]
    shares = pooled / pooled.sum(2, keepdims=True).clip(min=1)
    caption = (
        "The same for four quarters of the patches, by their Grad-CAM importance at the time. "
        f"Each point counts about {pooled.sum(2).mean():,.0f} patches."
    )
    with page.chart(caption, columns=len(IMPORTANCE_BINS), height=2.8) as row:
        for index, (axes, name) in enumerate(zip(row, IMPORTANCE_BINS, strict=True)):
            _stack(axes, [epochs[window].mean() for window in windows], shares[:, index], ops)
            axes.set(title=name)
            axes.label_outer()


def _stack(axes: Any, epochs: list[float], shares: np.ndarray, ops: list[str]) -> None:
    """`shares` is [times, ops]."""
    colours = [op_colour(index, len(ops)) for index in range(len(ops))]
    axes.stackplot(epochs, shares.T, labels=ops, colors=colours, edgecolor="white", linewidth=0.3)
    axes.margins(0)
    axes.set(xlabel="Epoch", ylim=(0, 1))
