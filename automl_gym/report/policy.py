"""What a policy chose as it trained, how its learner fared, and which patches it ends up attacking."""

import math
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from automl_gym.augment import patch_edges
from automl_gym.envs.patch_aug.viewer import op_colour
from automl_gym.report.gradcam import IMPORTANCE_BINS
from automl_gym.report.logs import Log, curve
from automl_gym.report.page import Page
from automl_gym.report.pictures import shown
from automl_gym.runs import RunRecord, load_tensors, save_tensors

MAP_FILE, KIND = "policy-map.safetensors", "policy-map"
FULL_BLUE, FULL_RED = 0.2, 1.7  # ratios; random choices do much already, so an attack cannot do many times more
NO_OPERATION = "none"
WINDOWS = 12  # one batch alone has too few choices to show fifteen shares
NOT_THE_LEARNERS = {"step", "epoch", "loss", "subset_accuracy"}
LABELS = {
    "entropy": "Entropy (nats)",
    "reward": "Mean reward",
    "magnitude": "Mean magnitude, 0 to 1",
    "approx_kl": "KL divergence of an update",
}


def save_policy_map(folder: Path, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    """`images` and `changed` [n, C, H, W], `ratios` [n, rows, columns], and each agent's `usual` operation."""
    save_tensors(folder / MAP_FILE, tensors, about, kind=KIND)


def add_policy_map(page: Page, folder: Path, heading: str = "What the policy found") -> None:
    if not (folder / MAP_FILE).exists():
        return
    tensors, about = load_tensors(folder / MAP_FILE, kind=KIND)
    images, ratios, names = list(map(shown, tensors["images"])), tensors["ratios"], [*about["ops"], NO_OPERATION]
    hardest, usual = ratios.flatten(1).max(1), tensors["usual"].tolist()
    attacks = [f"{names[ops[patch]]}, {ratio:.1f}×" for ops, ratio, patch in zip(usual, *hardest, strict=True)]
    whole = [f"all: {names[ops[-1]]}" if len(ops) > ratios[0].numel() else "" for ops in usual]
    page.section(heading)
    page.picture_rows(
        [
            ("Training image", [(image, "") for image in images]),
            ("Attacked and spared", zip(map(_tinted, images, ratios.numpy(), strict=True), attacks, strict=True)),
            ("One result", zip(map(shown, tensors["changed"]), whole, strict=True)),
        ],
        "The final policy changes a red patch more than random choices would, and a blue patch less. Under each map "
        "is its usual operation on the most attacked patch, and its change there as a multiple of random's."
        + (" Under each result is the whole-image agent's usual operation." if any(whole) else ""),
    )


def add_policy(page: Page, record: RunRecord, heading: str = "The policy") -> None:
    """Adds nothing for a method that chooses no operations."""
    epochs, shares = curve(record.log, "op_share")
    if not any(sum(share.values()) for share in shares):
        return
    game, ops = (record.result or {}).get("game", {}), list(shares[0])
    page.section(heading, _in_words(game) if game else "")
    _add_figures(page, record.log, game.get("choices", None if NO_OPERATION in ops else len(ops)))
    _add_shares(page, epochs, shares, "Each operation's share of the agents' choices.")
    if len((whole := curve(record.log, "whole_image_share"))[0]) > 1:
        _add_shares(page, *whole, "The same for the whole-image agent alone, on one batch for each point.")
    _add_importance(page, record.log, ops)


def _in_words(game: Mapping[str, Any]) -> str:
    team = "a whole-image agent and one" if game["whole_image"] else "an agent"
    choice = {
        "paper": "an operation, and the env draws whether and how strongly to apply it",
        "graded": "none, or an operation at one of three strengths",
        "continuous": "none, or an operation and its magnitude",
    }[game["actions"]]
    rounds = f" They act {game['rounds']} times on each batch." if game["rounds"] > 1 else ""
    return "An image has {} for each of its {}×{} patches. Each picks {}.{}".format(team, *game["grid"], choice, rounds)


def _add_figures(page: Page, log: Log, choices: int | None) -> None:
    """A panel for the reward, and for each number that the learner logs."""
    logged = [name for record in log for name, value in record.items() if isinstance(value, int | float)]
    names = sorted(
        dict.fromkeys(name for name in logged if name not in NOT_THE_LEARNERS), key=lambda n: n not in LABELS
    )
    dashed = "entropy" in names and choices is not None
    caption = "Random choices have the entropy of the dashed line, and a policy with one answer has none."
    if names:
        with page.panels(len(names), caption if dashed else "", height=2.1) as panels:
            for axes, name in zip(panels, names, strict=True):
                axes.plot(*curve(log, name), linewidth=1.2)
                axes.set(xlabel="Epoch", title=LABELS.get(name, name.replace("_", " ").capitalize()))
                if name == "entropy" and choices is not None:
                    axes.axhline(math.log(choices), color="#94a3b8", linestyle="--", linewidth=1)
                    axes.set_ylim(bottom=0)


def _add_shares(page: Page, epochs: list[float], shares: list[dict[str, float]], caption: str) -> None:
    with page.chart(caption, height=3.4) as axes:
        _stack(axes, epochs, np.array([list(share.values()) for share in shares]), list(shares[0]))
        axes.set(ylabel="Share")
        axes.figure.legend(loc="outside right upper", reverse=True, fontsize=8)


def _add_importance(page: Page, log: Log, ops: list[str]) -> None:
    epochs, counts = map(np.array, curve(log, "ops_by_importance"))
    if len(epochs) < 2:
        return
    windows = np.array_split(np.arange(len(epochs)), min(len(epochs), WINDOWS))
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
    """`shares` is [times, ops]. The colours are those of the last step's picture."""
    real = [op for op in ops if op != NO_OPERATION]
    colours = [op_colour(real.index(op), len(real)) if op in real else "#e2e2e2" for op in ops]
    axes.stackplot(epochs, shares.T, labels=ops, colors=colours, edgecolor="white", linewidth=0.3)
    axes.margins(0)
    axes.set(xlabel="Epoch", ylim=(0, 1))


def _tinted(image: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """The image in pale grey, under a colour for each patch."""
    from matplotlib import colormaps

    colours = colormaps["RdBu_r"](np.interp(ratios, [FULL_BLUE, 1, FULL_RED], [0.15, 0.5, 0.9]))[..., :3]
    for axis in (0, 1):
        sides = [end - start for start, end in pairwise(patch_edges(image.shape[axis], ratios.shape[axis]))]
        colours = colours.repeat(sides, axis)
    return (colours * (175 + 80 / 255 * image.mean(2, keepdims=True))).astype(np.uint8)
