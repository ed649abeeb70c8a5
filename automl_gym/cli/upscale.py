"""`automl-gym upscale`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

from automl_gym.cli.outputs import refuse_existing
from automl_gym.runs.settings import RunSettings


@dataclass(frozen=True, kw_only=True)
class Settings:
    photos: tyro.conf.Positional[tuple[Path, ...]]
    """The pictures to enlarge, or folders of them."""
    model: str = "best"
    """best or fast, which are in the package; a model's file; or the folder of a `fit` or a `search`."""
    scale: Literal[2, 3, 4] | None = None
    """How many times larger each side becomes. By default 2, or the scale that your own model was trained for."""
    compressed: bool | None = None
    """Use the version of best or fast that was trained on JPEGs. By default, for files that are compressed."""
    out: Path | None = None
    """A folder or, for one picture, a file. By default NAME-x2.png is written beside each picture."""
    format: Literal["png", "jpg", "webp", "avif", "tif", "gif", "bmp"] | None = None
    """By default that of --out, else png, or tif for what png cannot hold."""
    overwrite: bool = False
    """Replace results that exist."""
    device: str = RunSettings.device
    """cpu, cuda, cuda:1, mps, or auto for a CUDA GPU where there is one."""


def run(settings: Settings) -> None:
    from automl_gym.runs import Progress
    from automl_gym.sr.enlarging import Enlarger, plan_jobs

    if not settings.photos:
        raise ValueError("name the pictures to enlarge, or a folder of them")
    enlarger = Enlarger(settings.model, scale=settings.scale, compressed=settings.compressed, device=settings.device)
    jobs = plan_jobs(settings.photos, settings.out, settings.format and f".{settings.format}", enlarger.scale)
    sources, written, problems = {job.source.resolve() for job in jobs}, [], []

    def check_target(target: Path) -> None:
        refuse_existing(target, settings.overwrite)
        if len(jobs) > 1 and target.resolve() in sources:
            raise FileExistsError(f"{target} is one of the pictures to enlarge, so it is not replaced")

    with Progress("Upscaling", len(jobs)) as bar:
        for job in jobs:
            try:
                written.append(enlarger.write(job, check_target, lambda share: bar.advance(0, picture=f"{share:.0%}")))
            except (ValueError, OSError, MemoryError) as error:
                problems.append(str(error) or f"{job.source}: there is not enough memory")
            bar.advance(picture="done")
    for target in written:
        print(f"Wrote {target}")
    if problems:
        count = f"{len(problems):,} of {len(jobs):,} pictures were not enlarged:\n  " if len(jobs) > 1 else ""
        raise ValueError(count + "\n  ".join(problems))
