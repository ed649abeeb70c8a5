"""Pictures of a step: the images, and what each patch's agent did to them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from torch import Tensor

from automl_gym.augment import patch_edges

from .core import BatchedEnv

SIDE, GAP, SHOWN = 128, 6, 8
SMALLEST_LABELLED_PATCH = 30


def draw(env: BatchedEnv) -> np.ndarray:
    """uint8 [H, W, 3] with a column for each image: as it came, as it was trained on, and its map of operations."""
    clean = (env.last.batch if env.last else env.batch).images[:SHOWN]
    changed, applied = (env.last.augmented.images, env.last.augmented.applied) if env.last else (clean, None)
    size = (SIDE, max(1, min(4 * SIDE, round(SIDE * clean.shape[2] / clean.shape[3]))))
    canvas = Image.new("RGB", (len(clean) * (SIDE + GAP) + GAP, 3 * (size[1] + GAP) + GAP), "white")
    for index in range(len(clean)):
        ops = [[-1]] if applied is None else applied[index, : env.patches].view(env.grid).tolist()
        column = [_enlarged(clean[index], size), _enlarged(changed[index], size), _operation_map(ops, env.ops, size)]
        if applied is not None and env.game.whole_image:
            _frame(column[2], int(applied[index, -1]), env.ops)
        for row, picture in enumerate(column):
            canvas.paste(picture, (GAP + index * (SIDE + GAP), GAP + row * (size[1] + GAP)))
    return np.array(canvas)


def show(picture: np.ndarray) -> None:
    from matplotlib import pyplot

    figure = pyplot.figure("PatchAugEnv", clear=True)
    figure.figimage(picture, resize=True)
    figure.canvas.draw_idle()
    if figure.canvas.required_interactive_framework:
        pyplot.pause(0.001)


def op_colour(index: int, count: int) -> str:
    """Neighbours in the table differ in lightness as well as in hue."""
    return "#{:02x}{:02x}{:02x}".format(
        *ImageColor.getrgb(f"hsl({360 * index // count}, 62%, {62 + 18 * (index % 2)}%)")
    )


def _enlarged(image: Tensor, size: tuple[int, int]) -> Image.Image:
    picture = Image.fromarray(image.expand(3, -1, -1).permute(1, 2, 0).numpy(force=True))
    return picture.resize(size, Image.Resampling.NEAREST if picture.width <= SIDE else Image.Resampling.LANCZOS)


def _frame(picture: Image.Image, op: int, names: Sequence[str]) -> None:
    """The whole-image agent's operation, as a border with its name."""
    if op >= 0:
        pen, colour = ImageDraw.Draw(picture), op_colour(op, len(names))
        pen.rectangle((0, 0, picture.width - 1, picture.height - 1), outline=colour, width=4)
        pen.rectangle((0, 0, picture.width, 12), colour)
        pen.text((picture.width / 2, 6), f"all: {names[op]}", "black", anchor="mm", font_size=10)


def _operation_map(ops: list[list[int]], names: Sequence[str], size: tuple[int, int]) -> Image.Image:
    picture = Image.new("RGB", size)
    pen = ImageDraw.Draw(picture)
    for row, (top, bottom) in zip(ops, pairwise(patch_edges(size[1], len(ops))), strict=True):
        for op, (left, right) in zip(row, pairwise(patch_edges(size[0], len(row))), strict=True):
            pen.rectangle((left, top, right, bottom), "#eeeeee" if op < 0 else op_colour(op, len(names)), "white")
            if op >= 0 and right - left >= SMALLEST_LABELLED_PATCH:
                centre = (left + right) / 2, (top + bottom) / 2
                pen.text(centre, names[op][: (right - left) // 6], "black", anchor="mm", font_size=11)
    return picture
