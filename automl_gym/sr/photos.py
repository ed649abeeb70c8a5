"""Pictures to train on and to score on, from a folder or from scikit-image."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import xxhash
from PIL import Image

from automl_gym.data import read_image
from automl_gym.data.pictures import FilePictures
from automl_gym.data.reading import UnreadableImage, refuse_broken
from automl_gym.data.sizing import measure_levels
from automl_gym.sr.architecture import check_scale
from automl_gym.sr.pair_files import PairFiles, find_pair_files
from automl_gym.sr.quality import PLANES, SSIM_WINDOW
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


class Pair(NamedTuple):
    """A small image `[h, w, ...]` and its truth `[h * scale, w * scale, ...]`."""

    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class _Picture:
    """A true picture as it was read, with its small version if it has one."""

    files: PairFiles
    high: np.ndarray
    low: np.ndarray | None

    @cached_property
    def digest(self) -> int:
        return xxhash.xxh3_64_intdigest(self.high.data)

    def pair(self, scale: int, side: int | None) -> Pair:
        """With a `side`, only its central window."""
        low, high = self.low, self.high
        if low is None:
            if min(high.shape[:2]) < scale:
                high = np.pad(high, [(0, max(0, scale - size)) for size in high.shape[:2]] + [(0, 0)], mode="edge")
            high = crop_to_multiple(high, scale)
            if side is not None:  # before shrinking, which is the slow part
                high = window(Pair(high[::scale, ::scale], high), side, scale).high
            return Pair(downscale(high, scale), high)
        high = crop_to_multiple(high, scale)
        if high.shape[:2] != (low.shape[0] * scale, low.shape[1] * scale):
            raise ValueError(
                f"{self.files.high} is not {scale} times the size of {self.files.low}: is the scale right?"
            )
        return Pair(low, high) if side is None else window(Pair(low, high), side, scale)


@dataclass(frozen=True)
class Photos:
    """`train` is int16 luma, from 0 to WHITE. `held_out` is uint8 RGB that no training crop sees.

    Read with `colour`, a small training picture is `[h, w, 3]`: luma, and then red's and blue's differences from it.
    """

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
    """Whole uint8 RGB pictures to test on. A picture that comes without a small version is shrunk."""
    return [_measurable(picture.pair(scale, side=None), scale) for picture in _read(_find(data, scale))]


def read_photos(
    data: str | Path = BUILT_IN,
    scale: int = 2,
    *,
    hold_out: bool | Literal["validation", "test"] = True,
    test: str | Path | None = None,
    allow_overlap: bool = False,
    degrade: Callable[[np.ndarray], np.ndarray] | None = None,
    max_pixels: int = 2**25,
    colour: bool = False,
) -> Photos:
    """Reads a folder for training, holding out a tenth of its pictures, or a strip of a lone one.

    Args:
        hold_out: "validation", or True, for choosing on; "test" holds out others, for scoring what was chosen.
        test: Pictures that will be scored on. They and their copies are left out, unless `allow_overlap`.
        degrade: Is applied to every small uint8 RGB picture, such as to compress it.
        max_pixels: Past this in all, each picture gives a central window. Below it, zoomed-out copies add variety.
        colour: Keeps the small pictures' colour, which a plain network can use to find their luma's detail.
    """
    files, scored = _find(data, scale), set()
    if test is not None and not allow_overlap:
        tested = _find(test, scale)
        paths = {path.resolve() for pair in tested for path in pair if path}
        files = [pair for pair in files if not any(path and path.resolve() in paths for path in pair)]
        scored = {picture.digest for picture in _read(tested)}
    side = max(SMALLEST_WINDOW, math.isqrt(max_pixels // max(1, len(files))))
    chosen = _held_out_files(files, hold_out)

    def degraded(pair: Pair) -> Pair:
        return pair if degrade is None else Pair(degrade(pair.low), pair.high)

    train, held_out = [], []
    # The held-out pictures come first, so that their copies are known.
    for picture in _read([*chosen, *(pair for pair in files if pair not in chosen)]):
        if picture.digest in scored and not allow_overlap:
            continue
        pair = picture.pair(scale, side)
        if picture.files in chosen:
            scored.add(picture.digest)
            pair, held = _split(pair, scale, top=hold_out == "test") if len(files) == 1 else (pair, pair)
            held_out.append(degraded(_measurable(window(held, HELD_OUT_SIDE, scale), scale)))
            if len(files) > 1:
                continue
        zoom = picture.low is None and 2 * pair.high[..., 0].size <= side**2
        for low, high in map(degraded, (pair, *(_zoomed(pair.high, scale) if zoom else ()))):
            train.append(Pair(_levels(low, PLANES.T if colour else PLANES[0]), _levels(high, PLANES[0])))
    if not train or (hold_out and not held_out):
        raise ValueError(f"{data} has no pictures to train on but those that are scored on, or copies of them")
    return Photos(scale, train, held_out)


def _find(data: str | Path, scale: int) -> list[PairFiles]:
    check_scale(scale)
    if data == BUILT_IN:
        return [PairFiles(Path(str(resources.files("skimage.data") / name)), None) for name in BUILT_IN_FILES]
    path = Path(data).expanduser()
    if files := [PairFiles(path, None)] if path.is_file() else find_pair_files(path, scale):
        return files
    raise ValueError(f"there are no pictures in {data}")


def _held_out_files(files: list[PairFiles], hold_out: bool | str) -> list[PairFiles]:
    """Evenly spaced. Those for testing lie halfway between those for validation."""
    if hold_out not in (True, False, "validation", "test"):
        raise ValueError(f'hold_out must be "validation", "test" or False, got {hold_out!r}')
    count = min(MAX_HELD_OUT, max(1, len(files) // 10, min(2, len(files) // 4))) if hold_out and files else 0
    return [files[(2 * i + (hold_out != "test")) * len(files) // (2 * count)] for i in range(count)]


def _read(files: list[PairFiles]) -> Iterator[_Picture]:
    """Yields one picture at a time, and at the end names every file that could not be read."""
    levels, problems = measure_levels(FilePictures([str(pair.high) for pair in files])), []
    for pair in files:
        try:
            low = None if pair.low is None else read_image(pair.low, levels)
            yield _Picture(pair, read_image(pair.high, levels), low)
        except UnreadableImage as error:
            problems.append(str(error))
    refuse_broken(sorted(problems))


def window(pair: Pair, side: int, scale: int) -> Pair:
    """The middle of a pair, with at most `side` × `side` pixels of truth, as square as the picture allows."""
    height, width = pair.low.shape[:2]
    area = (side // scale) ** 2
    rows = min(height, max(side // scale, area // width))
    columns = min(width, area // rows)
    return _part(pair, (height - rows) // 2, (width - columns) // 2, rows, columns, scale)


def _split(pair: Pair, scale: int, *, top: bool) -> tuple[Pair, Pair]:
    """The rest, and a fifth from the top or the bottom."""
    height, width = pair.low.shape[:2]
    if height < 2:
        raise ValueError(f"a lone picture needs {2 * scale} rows or more, so that some can be held out")
    strip = max(1, height // 5)
    rest_start, strip_start = (strip, 0) if top else (0, height - strip)
    return _part(pair, rest_start, 0, height - strip, width, scale), _part(pair, strip_start, 0, strip, width, scale)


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
    margins = ([(0, each * zoom) for each in missing] for zoom in (1, scale))
    return Pair(*(np.pad(x, margin[: x.ndim], "symmetric") for x, margin in zip(pair, margins, strict=True)))


def _zoomed(high: np.ndarray, scale: int) -> Iterator[Pair]:
    for zoom in ZOOMS:
        width, height = (max(1, int(size * zoom) // scale) * scale for size in high.shape[1::-1])
        smaller = np.asarray(Image.fromarray(high).resize((width, height), Image.Resampling.LANCZOS))
        yield Pair(downscale(smaller, scale), smaller)


def _levels(image: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return np.rint(image @ (planes * (WHITE / 255))).astype(np.int16)
