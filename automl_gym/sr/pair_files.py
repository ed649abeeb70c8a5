"""Finding, in a folder, the true pictures and the small versions that come with them."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from automl_gym.data import Preparation, list_images
from automl_gym.data.reading import UnreadableImage, opened, shown_size

_ENDINGS = re.compile(r"([_-](hr|gt|lr|lq)\d?|[_-]?x\d[mdw]?)+$")  # 0001x2 and a_LR2 are versions of 0001 and a_HR
_SMALL_FILE = re.compile(r"[_-](lr|lq)\d?$", re.IGNORECASE)
_SMALL_FOLDER = re.compile(r"(?<![a-z])(lr|lq|low)(res|bic|(?![a-z]))", re.IGNORECASE)
_ENLARGED = re.compile(r"(.*)-x([234])", re.DOTALL)
_THUMBNAIL = Preparation((1, 8, 8))
_THUMBNAIL_TOLERANCE = 6  # levels, on average


class PairFiles(NamedTuple):
    high: Path
    low: Path | None  # None where the small picture is to be made by shrinking


def find_pair_files(folder: Path, scale: int) -> list[PairFiles]:
    """One entry for each true picture, by name. Small versions at other scales are passed over."""
    paths = without_enlargements(list_images(folder))
    versions = defaultdict(list)
    for path in paths:
        versions[_subject(path)].append(path)
    small = _small_versions(paths, versions, folder)
    scenes = defaultdict(list)
    for low in sorted(small):
        scenes[_nearest(low, [path for path in versions[_subject(low)] if path not in small])].append(low)
    if lone := scenes.pop((), None):
        raise ValueError("these small pictures have no true picture of their name:\n  " + "\n  ".join(map(str, lone)))
    pairs = [_closest_pair(highs, lows, scale) for highs, lows in scenes.items()]
    if any(_ratio(pair) == scale for pair in pairs):
        pairs = [pair for pair in pairs if _ratio(pair) in (scale, None)]  # reading names a pair of no whole ratio
    # Beside a_HR and a_LR, the benchmarks keep a_bicubic and other methods' results.
    named = {(high.parent, high.stem[:-3]) for highs in scenes for high in highs if high.stem.upper().endswith("_HR")}
    paired = small.union(*scenes)
    alone = [path for path in paths if path not in paired and (path.parent, path.stem.rpartition("_")[0]) not in named]
    order = {path: place for place, path in enumerate(paths)}
    return sorted([*pairs, *(PairFiles(path, None) for path in alone)], key=lambda files: order[files.high])


def without_enlargements(paths: Sequence[Path]) -> list[Path]:
    """Leaves out what `upscale` made of the others: each NAME-x2 that is twice the size of a NAME, and so on."""
    by_name = defaultdict(list)
    for path in paths:
        for name in (path.stem, path.name):
            by_name[name].append(path)

    def is_enlargement(path: Path) -> bool:
        named = _ENLARGED.fullmatch(path.stem)
        with suppress(UnreadableImage):
            return bool(named and any(_ratio(PairFiles(path, low)) == int(named[2]) for low in by_name[named[1]]))
        return False

    return [path for path in paths if not is_enlargement(path)]


def _subject(path: Path) -> str:
    return _ENDINGS.sub("", path.stem.lower())


def _small_versions(paths: list[Path], versions: dict[str, list[Path]], root: Path) -> set[Path]:
    """Files named as small, and the files of each folder that repeats another folder's pictures in small."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[path.parent].append(path)

    def named_small(folder: Path) -> bool:
        return bool(_SMALL_FOLDER.search(str(folder.relative_to(root))))

    small = {path for path in paths if _SMALL_FILE.search(path.stem)}
    appearance = functools.cache(_appearance)
    for folder, files in by_folder.items():
        elsewhere = {file: [path for path in versions[_subject(file)] if path.parent != folder] for file in files}
        repeated = [file for file in files if elsewhere[file]]
        if 2 * len(repeated) > len(files) and small.isdisjoint(files):
            others = elsewhere[repeated[0]]
            if named_small(folder) and not all(named_small(other.parent) for other in others):
                small.update(files)
            elif any(_is_shrunk(repeated[0], other, appearance) for other in others):
                small.update(repeated)
    return small


def _appearance(path: Path) -> tuple[int, np.ndarray]:
    return _size(path)[0], _THUMBNAIL.prepare(path).astype(np.int16)


def _is_shrunk(low: Path, high: Path, appearance: Callable[[Path], tuple[int, np.ndarray]]) -> bool:
    (low_height, low_look), (high_height, high_look) = appearance(low), appearance(high)
    return high_height >= 2 * low_height - 1 and np.abs(low_look - high_look).mean() < _THUMBNAIL_TOLERANCE


def _nearest(low: Path, highs: list[Path]) -> tuple[Path, ...]:
    """train/LR/1.png goes with train/HR/1.png, not with val/HR/1.png."""
    shared = [len(os.path.commonprefix([low.parent.parts, high.parent.parts])) for high in highs]  # noqa: RUF071
    return tuple(high for high, length in zip(highs, shared, strict=True) if length == max(shared))


def _closest_pair(highs: Sequence[Path], lows: Sequence[Path], scale: int) -> PairFiles:
    pairs = [PairFiles(high, low) for low in lows for high in highs]
    return next((pair for pair in pairs if _ratio(pair) == scale), pairs[0])


def _ratio(pair: PairFiles) -> int | None:
    """By how much the true picture was shrunk, if by a whole number above 1."""
    (height, width), low = _size(pair.high), _size(pair.low or pair.high)
    ratio = height // low[0]
    return ratio if ratio > 1 and (height // ratio, width // ratio) == low else None


def _size(path: Path) -> tuple[int, int]:
    with opened(path) as image:
        return shown_size(image)
