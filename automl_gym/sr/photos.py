"""Pictures to train on and to score on, from a folder or from scikit-image."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from automl_gym.data import list_images, read_image
from automl_gym.data.reading import UnreadableImage, refuse_broken
from automl_gym.sr.architecture import check_scale
from automl_gym.sr.quality import LUMA, SSIM_WINDOW
from automl_gym.sr.recipes import BUILT_IN
from automl_gym.sr.resize import crop_to_multiple, downscale

BUILT_IN_FILES = (
    *("brick.png", "camera.png", "astronaut.png", "chelsea.png", "coins.png", "grass.png"),
    *("gravel.png", "coffee.png", "ihc.png", "motorcycle_left.png", "rocket.jpg", "text.png"),
)
WHITE = 32_000  # luma is kept as int16, in steps far finer than a level
MAX_HELD_OUT, HELD_OUT_SIDE = 16, 320
SMALLEST_WINDOW = 192
ZOOMS = (0.8, 0.6)
_PAIRED = re.compile(r"(.*)_(HR|LR)", re.IGNORECASE | re.DOTALL)


class Pair(NamedTuple):
    """A small image `[h, w, ...]` and its truth `[h * scale, w * scale, ...]`."""

    low: np.ndarray
    high: np.ndarray


class Source(NamedTuple):
    high: Path
    low: Path | None


@dataclass(frozen=True)
class Photos:
    """`train` is int16 luma, from 0 to WHITE. `held_out` is uint8 RGB that no training crop sees."""

    scale: int
    train: list[Pair]
    held_out: list[Pair]

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint([*self.train, *self.held_out])


def fingerprint(pairs: Sequence[Pair]) -> str:
    digest = hashlib.sha256()
    for image in (image for pair in pairs for image in pair):
        digest.update(str(image.shape).encode())
        digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()[:32]


def read_pairs(data: str | Path, scale: int = 2) -> list[Pair]:
    """Whole uint8 RGB pictures to test on. `NAME_HR` and `NAME_LR` files are a pair; other pictures are shrunk."""
    sources = _find(data, scale)
    return [_measurable(pair, scale) for _, pair in _read(sources, scale, side=None)]


def read_photos(
    data: str | Path = BUILT_IN, scale: int = 2, *, hold_out: bool = True, max_pixels: int = 2**25
) -> Photos:
    """Reads a folder for training, holding out a tenth of its pictures, or a strip of a lone one.

    Past `max_pixels` in all, each picture gives a central window. Below it, zoomed-out copies add variety.
    """
    sources = _find(data, scale)
    side = max(SMALLEST_WINDOW, math.isqrt(max_pixels // len(sources)))
    count = min(MAX_HELD_OUT, max(1, len(sources) // 10, min(2, len(sources) // 4))) if hold_out else 0
    chosen = {sources[(2 * i + 1) * len(sources) // (2 * count)] for i in range(count)}
    train, held_out = [], []
    for source, pair in _read(sources, scale, side):
        if source in chosen and len(sources) == 1:
            pair, strip = _split(pair, scale)
            held_out.append(_measurable(window(strip, HELD_OUT_SIDE, scale), scale))
        elif source in chosen:
            held_out.append(_measurable(window(pair, HELD_OUT_SIDE, scale), scale))
            continue
        zoom = source.low is None and 2 * pair.high[..., 0].size <= side**2
        train += [Pair(*map(_luma, each)) for each in (pair, *(_zoomed(pair.high, scale) if zoom else ()))]
    return Photos(scale, train, held_out)


def _find(data: str | Path, scale: int) -> list[Source]:
    check_scale(scale)
    if data == BUILT_IN:
        return [Source(Path(str(files("skimage.data") / name)), None) for name in BUILT_IN_FILES]
    paths = [Path(data)] if Path(data).is_file() else list_images(data)
    if not paths:
        raise ValueError(f"there are no pictures in {data}")
    halves = {(path.parent, m[1], m[2].upper()): path for path in paths if (m := _PAIRED.fullmatch(path.stem))}
    lows = {path: halves.get((folder, name, "HR")) for (folder, name, half), path in halves.items() if half == "LR"}
    if lone := [str(path) for path, high in lows.items() if high is None]:
        raise ValueError("these _LR pictures have no _HR picture beside them:\n  " + "\n  ".join(lone))
    partners = {high: low for low, high in lows.items()}
    return [Source(path, partners.get(path)) for path in paths if path not in lows]


def _read(sources: list[Source], scale: int, side: int | None) -> Iterator[tuple[Source, Pair]]:
    """Yields one picture at a time, and at the end names every file that could not be read."""
    problems = []
    for source in sources:
        try:
            yield source, _read_pair(source, scale, side)
        except UnreadableImage as error:
            problems.append(str(error))
    refuse_broken(problems)


def _read_pair(source: Source, scale: int, side: int | None) -> Pair:
    high = read_image(source.high)
    if source.low is None:
        high = np.pad(high, [(0, max(0, scale - size)) for size in high.shape[:2]] + [(0, 0)], mode="edge")
        high = crop_to_multiple(high, scale)
        if side is not None:  # before shrinking, which is the slow part
            high = window(Pair(high[::scale, ::scale], high), side, scale).high
        return Pair(downscale(high, scale), high)
    low, high = read_image(source.low), crop_to_multiple(high, scale)
    if high.shape[:2] != (low.shape[0] * scale, low.shape[1] * scale):
        raise ValueError(f"{source.high} is not {scale} times the size of {source.low}: is the scale right?")
    return Pair(low, high) if side is None else window(Pair(low, high), side, scale)


def window(pair: Pair, side: int, scale: int) -> Pair:
    """The middle of a pair, with at most `side` × `side` pixels of truth, as square as the picture allows."""
    height, width = pair.low.shape[:2]
    area = (side // scale) ** 2
    rows = min(height, max(side // scale, area // width))
    columns = min(width, area // rows)
    return _part(pair, (height - rows) // 2, (width - columns) // 2, rows, columns, scale)


def _split(pair: Pair, scale: int) -> tuple[Pair, Pair]:
    height, width = pair.low.shape[:2]
    if height < 2:
        raise ValueError(f"a lone picture needs {2 * scale} rows or more, so that some can be held out")
    strip = max(1, height // 5)
    return _part(pair, 0, 0, height - strip, width, scale), _part(pair, height - strip, 0, strip, width, scale)


def _part(pair: Pair, top: int, left: int, rows: int, columns: int, scale: int) -> Pair:
    return Pair(
        pair.low[top : top + rows, left : left + columns].copy(),
        pair.high[top * scale : (top + rows) * scale, left * scale : (left + columns) * scale].copy(),
    )


def _measurable(pair: Pair, scale: int) -> Pair:
    """A picture too small for the measures' border and window is mirrored up to their size."""
    return mirrored(pair, 2 + math.ceil(SSIM_WINDOW / scale), scale)


def mirrored(pair: Pair, side: int, scale: int) -> Pair:
    """The pair, continued as in a mirror where its small image has fewer than `side` rows or columns."""
    missing = np.maximum(0, side - np.array(pair.low.shape))
    missing[2:] = 0
    if not missing.any():
        return pair
    return Pair(*(np.pad(x, [(0, m * s) for m in missing], "symmetric") for x, s in zip(pair, (1, scale), strict=True)))


def _zoomed(high: np.ndarray, scale: int) -> Iterator[Pair]:
    for zoom in ZOOMS:
        width, height = (max(1, int(size * zoom) // scale) * scale for size in high.shape[1::-1])
        smaller = np.asarray(Image.fromarray(high).resize((width, height), Image.Resampling.LANCZOS))
        yield Pair(downscale(smaller, scale), smaller)


def _luma(image: np.ndarray) -> np.ndarray:
    return np.rint(image @ (np.array(LUMA, np.float32) * (WHITE / 255))).astype(np.int16)
