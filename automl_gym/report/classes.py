"""How a classifier does on each class: the headline, the confusion matrix and its most confident mistakes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch.nn.functional import interpolate

from automl_gym.data import ImageSet
from automl_gym.report.page import Page
from automl_gym.report.pictures import SIDE, shown
from automl_gym.runs import load_tensors, save_tensors

MISTAKES_FILE, KIND = "mistakes.safetensors", "mistakes"
VISIBLE_GAP = 0.005  # between the plain and the balanced accuracy
MAX_LABELLED_CLASSES, MAX_NUMBERED_CLASSES, MAX_DRAWN_CLASSES = 50, 20, 1000
ROWS_SHOWN = 20
LONGEST_NAME = 24


def accuracy_figures(result: Mapping[str, Any], scored_on: str = "Test") -> dict[str, str]:
    """The headline, by name. Where uneven classes set the balanced accuracy apart, it has both, the lower first."""
    plain, balanced = result["test_accuracy"], result.get("balanced_accuracy")
    figures = {f"{scored_on} accuracy": plain}
    if balanced is not None and abs(balanced - plain) >= VISIBLE_GAP:
        figures[f"Balanced {scored_on.lower()} accuracy"] = balanced
    return {name: f"{figures[name]:.2%}" for name in sorted(figures, key=figures.__getitem__)}


def accuracy_sentence(result: Mapping[str, Any], scored_on: str = "Test") -> str:
    """The headline for a terminal."""
    first, *rest = (f"{name} {figure}" for name, figure in accuracy_figures(result, scored_on).items())
    return first + "".join(f" ({other.lower()})" for other in rest)


def save_mistakes(folder: Path, scored: ImageSet, mistakes: Sequence[Mapping[str, Any]]) -> None:
    """Keeps small copies of the pictures that `class_scores` lists, so that the report needs no data."""
    if not mistakes:
        return
    images = scored.take([mistake["index"] for mistake in mistakes]).cpu()
    if (scale := 2 * SIDE / max(images.shape[2:])) < 1:
        size = [max(1, round(scale * side)) for side in images.shape[2:]]
        images = interpolate(images, size, mode="bilinear", antialias=True)
    save_tensors(folder / MISTAKES_FILE, {"images": images}, kind=KIND)


def add_classes(page: Page, folder: Path, result: Mapping[str, Any] | None) -> None:
    """Adds nothing for a run that is unfinished, or that kept no scores by class."""
    if result is None or "confusion" not in result:
        return
    classes = list(result["recall"])
    outputs = 1 + max(predicted for _, predicted, _ in result["confusion"])
    classes += [f"Output {number}" for number in range(len(classes), outputs)]  # a module may have some to spare
    page.section("Class by class", "Recall is the share of a class's pictures that were given the right label.")
    _add_recalls(page, result, classes)
    if len(classes) <= MAX_DRAWN_CLASSES:
        _add_confusion(page, result["confusion"], classes)
    if result["mistakes"] and (folder / MISTAKES_FILE).exists():
        images = load_tensors(folder / MISTAKES_FILE, kind=KIND)[0]["images"]
        labels = [
            f"{classes[each['label']]}, taken for {classes[each['predicted']]} ({each['confidence']:.0%})"
            for each in result["mistakes"]
        ]
        caption = "The most confident mistakes. A picture that was filed under the wrong class often turns up here."
        page.pictures(zip(map(shown, images), labels, strict=True), caption)


def _add_recalls(page: Page, result: Mapping[str, Any], classes: list[str]) -> None:
    counts: dict[int, dict[int, int]] = {}
    for label, predicted, count in result["confusion"]:
        counts.setdefault(label, {})[predicted] = count
    rows = []
    for label in sorted(counts, key=lambda label: result["recall"][classes[label]])[:ROWS_SHOWN]:
        wrong = {classes[predicted]: count for predicted, count in counts[label].items() if predicted != label}
        recall, rival = result["recall"][classes[label]], max(wrong, key=wrong.__getitem__, default=None)
        rows.append((label, classes[label], sum(counts[label].values()), f"{recall:.1%}", rival))
    caption = "Weakest first." + (f" result.json has all {len(classes):,} classes." if len(counts) > ROWS_SHOWN else "")
    page.table(("No.", "Class", "Pictures", "Recall", "Most often taken for"), rows, caption)


def _add_confusion(page: Page, confusion: Sequence[Sequence[int]], classes: list[str]) -> None:
    counts = np.zeros((len(classes), len(classes)), int)
    for label, predicted, count in confusion:
        counts[label, predicted] = count
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    caption = "The confusion matrix. Each row is coloured by its share of that class's pictures."
    with page.chart(caption, height=min(3 + 0.2 * len(classes), 9)) as axes:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set(xlabel="Predicted class", ylabel="True class")
        axes.grid(False)
        if len(classes) <= MAX_LABELLED_CLASSES:
            names = [_tick_label(number, name) for number, name in enumerate(classes)]
            axes.set_xticks(range(len(classes)), names, rotation=60, ha="right", rotation_mode="anchor")
            axes.set_yticks(range(len(classes)), names)
        if len(classes) <= MAX_NUMBERED_CLASSES:
            for label, predicted, count in confusion:
                colour = "white" if shares[label, predicted] > 0.5 else "black"
                axes.text(predicted, label, count, color=colour, ha="center", va="center")


def _tick_label(number: int, name: str) -> str:
    """The class's number stands in for a name that the chart's font would draw as empty boxes."""
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    if not all(font.get_char_index(ord(letter)) for letter in name):
        return f"No. {number}"
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"
