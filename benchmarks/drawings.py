"""Drawn pictures to train upscalers on. They have what photos of buildings have and few others do: lines and grids."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

OVERSAMPLING = 3
SHAPES = 14
LETTERS = list("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789      ")


def drawing(photos: list[Image.Image], random: np.random.Generator, side: int = 192) -> Image.Image:
    """Overlapping panels of stripes, grids and text, each seen at a slant, with some of a photo's texture."""
    large = side * OVERSAMPLING
    canvas = Image.new("L", (large, large), int(random.integers(256)))
    for size in np.sort(random.uniform(0.15, 0.7, SHAPES))[::-1] * large:
        panel, mask = _panel(int(size), random), Image.new("L", (int(size), int(size)), 255)
        slant = _slant(panel.width, random)
        box = (2 * panel.width, 2 * panel.width)
        panel, mask = (part.transform(box, Image.Transform.PERSPECTIVE, slant) for part in (panel, mask))
        canvas.paste(panel, tuple((random.integers(large, size=2) - int(size)).tolist()), mask)
    canvas = canvas.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 3.2)))
    lines = np.asarray(canvas.resize((side, side), Image.Resampling.LANCZOS), float)
    photo = photos[random.integers(len(photos))].convert("L").resize((side, side), Image.Resampling.LANCZOS)
    share = random.uniform(0.05, 0.45)
    return Image.fromarray(np.rint((1 - share) * lines + share * np.asarray(photo)).astype(np.uint8))


def _panel(side: int, random: np.random.Generator) -> Image.Image:
    panel = Image.new("L", (side, side), int(random.integers(256)))
    draw, kind = ImageDraw.Draw(panel), random.choice(["stripes", "grid", "text", "rings"], p=[0.45, 0.35, 0.1, 0.1])
    period = OVERSAMPLING * np.exp(random.uniform(np.log(5.5), np.log(48)))
    for turn in range(random.integers(1, 3) + (kind == "grid")):
        shade, width = int(random.integers(256)), max(2, period * random.uniform(0.05, 0.55))
        for at in np.arange(random.uniform(0, period), side, period):
            if kind == "text" and not turn:
                draw.text((0, at), "".join(random.choice(LETTERS, 40)), shade, ImageFont.load_default(period))
            elif kind == "rings":
                draw.circle((side / 2, side / 2), at, outline=shade, width=int(width))
            elif kind != "text":
                draw.rectangle(
                    (at, 0, at + width, side) if kind == "grid" and turn % 2 else (0, at, side, at + width), shade
                )
        period *= random.uniform(1, 2) if kind == "grid" else 1
    return panel


def _slant(side: int, random: np.random.Generator) -> list[float]:
    """Pillow's coefficients from a box of twice the side to the panel. Half the panels stand nearly upright."""
    angle = random.uniform(0, np.pi) if random.random() < 0.5 else random.normal(0, 0.05)
    turn = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    lean = np.array([[1, 0, 0], [random.normal(0, 0.25), 1, 0], [*random.normal(0, 0.2 / side, 2), 1]])
    into, out_of = np.eye(3), np.eye(3)
    into[:2, 2], out_of[:2, 2] = side / 2, -side
    matrix = into @ lean @ turn @ out_of
    return (matrix / matrix[2, 2]).ravel()[:8].tolist()
