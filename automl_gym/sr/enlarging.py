"""Enlarging picture files, so that what comes out is what went in, only larger."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from automl_gym.data import list_images
from automl_gym.data.copies import FORMATS, check_format, encode, format_of, lossless_suffix
from automl_gym.data.levels import choose_levels
from automl_gym.data.originals import Frame, read_original
from automl_gym.runs import write_atomically
from automl_gym.sr.pair_files import without_enlargements
from automl_gym.sr.shipped import NAMES
from automl_gym.sr.upscaler import Tile, Upscaler, assemble_tiles

MAX_OUTPUT_PIXELS = 2**30


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path  # if `suffix` is None, without its suffix
    suffix: str | None  # None is .png, or .tif for what PNG cannot hold


def plan_jobs(photos: Sequence[Path], out: Path | None, suffix: str | None, scale: int) -> list[Job]:
    """`out` is a file for a lone photo, or a folder, in which a folder's subfolders are kept."""
    if out is not None and not out.is_dir() and (out.is_file() or out.suffix[1:].isalpha()):
        if len(photos) > 1 or photos[0].is_dir():
            raise ValueError(f"--out must be a folder for several pictures, but {out} is a file's name")
        if suffix is not None and FORMATS[suffix] is not format_of(out):
            raise ValueError(f"--format {suffix[1:]} does not agree with --out {out}")
        format_of(out)
        return [Job(photos[0], out.with_suffix(""), out.suffix)]
    folders: dict[Path, Path] = {}
    for photo in photos:
        for source in pictures_in(photo, out) if photo.is_dir() else [photo]:
            below = source.parent.relative_to(photo) if photo.is_dir() else ""
            folders.setdefault(source, source.parent if out is None else out / below)
    # a.jpg and a.png keep their extensions in their names.
    namesakes = Counter((folder, source.stem.casefold()) for source, folder in folders.items())
    jobs: dict[Path, Job] = {}
    for source, folder in folders.items():
        target = folder / f"{source.stem if namesakes[folder, source.stem.casefold()] == 1 else source.name}-x{scale}"
        if target in jobs:
            raise ValueError(f"{jobs[target].source} and {source} would get one name: enlarge them separately")
        jobs[target] = Job(source, target, suffix)
    return list(jobs.values())


def pictures_in(folder: Path, out: Path | None) -> list[Path]:
    """Without the results of an earlier call."""
    pictures = without_enlargements(list_images(folder))
    if out is not None and folder.resolve() in out.resolve().parents:
        pictures = [path for path in pictures if out.resolve() not in path.resolve().parents]
    if not pictures:
        raise ValueError(f"there are no pictures in {folder}")
    return pictures


class Enlarger:
    """A model by its name or path. One of the package's is swapped for its JPEG version on a compressed file."""

    def __init__(
        self, model: str | Path, *, scale: int | None, compressed: bool | None, device: str | torch.device
    ) -> None:
        self._load = functools.cache(functools.partial(Upscaler.load, model, device, scale=scale))
        self._compressed = compressed if model in NAMES else bool(compressed)
        self.scale = self._load(compressed=bool(compressed)).scale

    def write(self, job: Job, check_target: Callable[[Path], None], progress: Callable[[float], None]) -> Path:
        """Returns the file that it wrote. `progress` is given the share of the picture that is done."""
        original = read_original(job.source, MAX_OUTPUT_PIXELS // self.scale**2)
        target = job.target.with_name(job.target.name + (job.suffix or lossless_suffix(original)))
        check_target(target)
        try:
            check_format(format_of(target), original, self.scale)
        except (ValueError, OSError) as error:
            raise ValueError(f"{job.source}: {error}") from error
        upscaler = self._load(compressed=original.compressed if self._compressed is None else self._compressed)

        def tiles(number: int, frame: Frame) -> Iterator[Tile]:
            for top, left, samples in enlarged_tiles(frame, upscaler):
                progress((number + top / (len(frame.samples) * self.scale)) / len(original.frames))
                yield top, left, samples

        frames = enumerate(original.frames)
        pictures = [assemble_tiles(tiles(number, frame), frame.samples, self.scale) for number, frame in frames]
        write_atomically(target.resolve(), encode(format_of(target), original, pictures))
        return target


def enlarged_tiles(frame: Frame, upscaler: Upscaler) -> Iterator[Tile]:
    """The network takes the colours, and then alpha or black ink as a grey picture of its own."""
    samples, colours = frame.samples, 1 if frame.mode.startswith("L") else 3
    if frame.mode == "CMYK":  # ink is the negative of light
        for (top, left, cmy), (*_, black) in zip(*map(upscaler.tiles, np.dsplit(~samples, [3])), strict=True):
            yield top, left, ~np.dstack([cmy, black])
    elif frame.mode.endswith("A"):
        alpha = samples[..., -1:]
        colour_tiles = upscaler.tiles(bled(samples[..., :colours], alpha[..., 0] == 0))
        for (top, left, colour), (*_, opacity) in zip(colour_tiles, upscaler.tiles(alpha), strict=True):
            yield top, left, np.dstack([colour, without_ringing(opacity, alpha, top, left, upscaler.scale)])
    else:
        yield from upscaler.tiles(samples, levels=sample_range(samples))


def sample_range(samples: np.ndarray) -> tuple[float, float] | None:
    """The network was trained on pictures that fill their scale, which 10 bits in a 16-bit file do not."""
    if samples.dtype == np.uint8:
        return None
    darkest, brightest = samples.min().item(), samples.max().item()
    if samples.dtype.kind == "f" and 0 <= darkest <= brightest <= 1:
        return 0, 1
    black, white = choose_levels([(darkest, brightest)]) or (0, 1)
    return min(black, darkest), max(white, brightest)


def bled(colours: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Hidden pixels take the nearest visible colour. Their own, often black, would show as a fringe."""
    from scipy.ndimage import distance_transform_edt

    if hidden.all() or not hidden.any():
        return colours
    return colours[tuple(distance_transform_edt(hidden, return_distances=False, return_indices=True))]


def without_ringing(tile: np.ndarray, small: np.ndarray, top: int, left: int, scale: int) -> np.ndarray:
    """Keeps each value within those around its source, so that clear stays clear and opaque stays opaque."""
    from scipy.ndimage import maximum_filter, minimum_filter

    top, left, rows, columns = (length // scale for length in (top, left, *tile.shape[:2]))
    above, before = min(top, 1), min(left, 1)
    around = small[top - above : top + rows + 1, left - before : left + columns + 1]
    bounds = (
        extreme(around, 3)[above : above + rows, before : before + columns]
        for extreme in (minimum_filter, maximum_filter)
    )
    return np.clip(tile, *(bound.repeat(scale, 0).repeat(scale, 1) for bound in bounds))
