"""The report of one classifier's training."""

from typing import Any

from automl_gym.report.classes import accuracy_figures, add_classes
from automl_gym.report.logs import curve
from automl_gym.report.page import Page
from automl_gym.report.pictures import add_grad_cams, add_last_step
from automl_gym.report.policy import add_policy, add_policy_map
from automl_gym.runs import RunRecord
from automl_gym.runs.settings import OBJECT


def augment_report(record: RunRecord) -> Page:
    """Works on an unfinished run too."""
    settings, result, log = record.settings, record.result, record.log
    agent = plain_name(settings["agent"])
    page = Page(f"Patch augmentation by {agent}", subject(settings))
    if result is None:
        page.note("This training has not finished.")
    else:
        figures = {
            **accuracy_figures(result, scored_on(settings)),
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
    add_policy_map(page, record.folder)
    add_classes(page, record.folder, result)
    add_policy(page, record)
    add_last_step(page, record.folder)
    add_grad_cams(page, {agent: record.folder})
    page.settings(settings | {"agent_settings": (result or {}).get("agent_settings")})
    return page


def subject(settings: dict[str, Any]) -> str:
    """What is trained on what."""
    return settings.get("task") or f"{plain_name(settings['model'])} on {plain_name(settings['data'])}"


def plain_name(option: Any) -> str:
    """An option that was an object has only the name of its kind."""
    return option.removeprefix(OBJECT) if isinstance(option, str) else "your own objects"


def grid_name(grid: int | list[int] | tuple[int, int]) -> str:
    return "{}×{}".format(*((grid, grid) if isinstance(grid, int) else grid))


def scored_on(settings: dict[str, Any]) -> str:
    return "Validation" if settings.get("env", {}).get("validation") else "Test"


def accuracy_name(settings: dict[str, Any]) -> str:
    return f"{scored_on(settings)} accuracy"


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
