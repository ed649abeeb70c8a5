"""Architectures as pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from automl_gym.sr.cells import AnyCell, PlainCell

COLOURS = {"conv": "#2563eb", "group2": "#059669", "group4": "#ca8a04", "inv": "#9333ea", "plain": "#0891b2"}
INK = "#475569"
SLOT, HEIGHT, AXIS = 112, 160, 72


def draw_architecture(cells: Sequence[AnyCell], slots: int | None = None) -> np.ndarray:
    """uint8 `[H, W, 3]`: a bar per block, as tall as its filters and as wide as its kernel, under an arc for a skip."""
    slots = slots or len(cells)
    image = Image.new("RGB", (slots * SLOT, HEIGHT), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    draw.line((0, AXIS, image.width, AXIS), fill="#cbd5e1", width=2)
    for slot in range(slots):
        centre = slot * SLOT + SLOT // 2
        if slot >= len(cells):
            draw.ellipse((centre - 6, AXIS - 6, centre + 6, AXIS + 6), fill="white", outline=INK)
            continue
        cell = cells[slot]
        width, half = 6 + 4 * cell.kernel, cell.filters * 5 // 8
        left = centre - cell.blocks * (width + 4) // 2
        for x in range(left, left + cell.blocks * (width + 4), width + 4):
            draw.rounded_rectangle((x + 2, AXIS - half, x + 2 + width, AXIS + half), 3, fill=COLOURS[cell.kind])
        if cell.skip:
            draw.arc((left - 4, AXIS - half - 24, 2 * centre - left + 4, AXIS - half + 24), 180, 360, INK, width=2)
        label = f"{_title(cell)}\nf{cell.filters}-k{cell.kernel}-b{cell.blocks}"
        draw.multiline_text((centre, AXIS + 46), label, fill=INK, font=font, anchor="ma", align="center")
    return np.array(image)


def _title(cell: AnyCell) -> str:
    return f"{cell.activation}{', wide' * cell.wide}" if isinstance(cell, PlainCell) else cell.kind
