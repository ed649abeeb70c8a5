"""`fit`: one super-resolution network is trained in full, and tested."""

import math
import time
from typing import Any

import numpy as np
from PIL import Image

from automl_gym.experiments.candidates import Callback, centre_digests
from automl_gym.experiments.options import make_settings
from automl_gym.experiments.search_settings import FIT_STEPS, FinishedSearch, FitSettings, search_in
from automl_gym.report.fit import SAMPLES, fit_report
from automl_gym.runs import Progress, Result, Run, read_run, resolve_device
from automl_gym.runs.folder import REPORT
from automl_gym.sr import Architecture, Photos, Trainer, Upscaler, read_pairs, read_photos
from automl_gym.sr.crops import Crops
from automl_gym.sr.photos import Pair, fingerprint, window
from automl_gym.sr.resize import pillow_bicubic
from automl_gym.sr.shipped import NAMES, shipped_path
from automl_gym.sr.upscaler import MODEL_FILE, mean_quality

MAX_PIXELS = 2**28  # of training pictures in memory, at up to 3.5 bytes each
LOG_STEPS = 50
MAX_LOSS, MAX_LOSS_GROWTH = 2.0, 10.0  # luma runs from 0 to 1
CENTRE_SLACK = 8  # pixels by which cutting a window can move a picture's centre
SAMPLE_COUNT, SAMPLE_SIDE = 3, 96


def fit(*, callback: Callback | None = None, **options: Any) -> Result:
    """Trains an upscaler, writes the run's folder, and returns what its result.json holds.

    Args:
        callback: Called with each record of the log, as a dict.
        options: Those of `automl-gym fit`, such as `data="photos"` and `steps=2000`. The recipe may be a `Recipe`.
    """
    return run_fit(make_settings(FitSettings, options), callback)


def run_fit(settings: FitSettings, callback: Callback | None = None) -> Result:
    device, search, start = resolve_device(settings.device), search_in(settings.architecture), load_start(settings)
    architecture = choose_architecture(settings, search, start)
    recipe = settings.training_recipe(architecture.plain, FIT_STEPS)
    if start is not None and not architecture.plain and start.network.residual != recipe.residual:
        raise ValueError(f"{settings.start_from} was trained in another form than this recipe's: choose its recipe")
    photos, test = read_fit_photos(settings, search, colour=architecture.plain)
    data = {"train": photos.fingerprint, "test": fingerprint(test), "architecture": str(architecture)}
    with Run.open("fit", settings, data=data) as run:
        if (result := run.result) is None:
            crops, network = Crops(photos, recipe.crop, device), start.network if start else None
            trainer = Trainer(architecture, crops, recipe, seed=settings.seed, start=network)
            seconds = train(trainer, run, callback)
            upscaler = trainer.upscaler()
            upscaler.save(run.folder / MODEL_FILE)
            save_samples(upscaler, test, run)
            bicubic = mean_quality((pillow_bicubic(pair.low, photos.scale) for pair in test), test, photos.scale)
            result = run.finish(
                {
                    **upscaler.quality(test),
                    **{f"bicubic_{name}": value for name, value in bicubic.items()},
                    "train_seconds": seconds,
                    "steps": recipe.steps,
                    "architecture": str(architecture),
                    **architecture.cost(photos.scale)._asdict(),
                }
            )
        fit_report(read_run(run.folder)).save(run.folder / REPORT)
    return result


def load_start(settings: FitSettings) -> Upscaler | None:
    if (model := settings.start_from) is None:
        return None
    compressed = bool(settings.degradation.jpeg_quality)
    return Upscaler.load(shipped_path(model, settings.scale, compressed=compressed) if model in NAMES else model)


def choose_architecture(settings: FitSettings, search: FinishedSearch | None, start: Upscaler | None) -> Architecture:
    if search is not None:
        return Architecture.parse(search.best)
    named = start.architecture if start else settings.architecture
    return Architecture.parse("MoreMNAS-C" if named is None else str(named))


def read_fit_photos(
    settings: FitSettings, search: FinishedSearch | None, *, colour: bool = False
) -> tuple[Photos, list[Pair]]:
    """What to train on, and what to test on: never that, nor the pictures on which `search` chose."""
    degrade, chosen_on = settings.degradation or None, search.chosen_on if search else set()

    def is_fresh(pair: Pair) -> bool:
        return settings.allow_overlap or not chosen_on or chosen_on.isdisjoint(centre_digests(pair.high, CENTRE_SLACK))

    def read(**options: Any) -> Photos:
        options |= {"degrade": degrade, "allow_overlap": settings.allow_overlap, "max_pixels": MAX_PIXELS}
        return read_photos(settings.data, settings.scale, colour=colour, **options)

    if settings.test is None:
        photos = read(hold_out="validation" if search is None or settings.allow_overlap else "test")
        if not (test := list(filter(is_fresh, photos.held_out))):
            raise ValueError(f"the search chose on every picture held out from {settings.data}: give others as --test")
        return photos, test
    test = read_pairs(settings.test, settings.scale)
    if used := sum(not is_fresh(pair) for pair in test):
        raise ValueError(f"the search chose its network on {used} of the pictures in {settings.test}: test on others")
    photos = read(hold_out=False, test=settings.test)
    return photos, [Pair(degrade(pair.low), pair.high) for pair in test] if degrade else test


def train(trainer: Trainer, run: Run, callback: Callback | None) -> float:
    """Trains to the end from the last checkpoint, and returns the seconds that all the training took."""
    state = run.load_checkpoint() or {"seconds": 0.0}
    if "trainer" in state:
        trainer.load_state_dict(state["trainer"])
    started, first_loss = time.perf_counter() - state["seconds"], state.get("first_loss")
    with Progress("Training", trainer.recipe.steps, done=trainer.steps) as bar:
        while not trainer.finished:
            trainer.step()
            if trainer.steps % LOG_STEPS == 0 or trainer.finished:
                loss = trainer.take_loss() / (trainer.steps % LOG_STEPS or LOG_STEPS)
                first_loss = first_loss or loss
                refuse_divergence(loss, first_loss, trainer.steps)
                run.log(record := {"step": trainer.steps, "loss": loss})
                bar.update(trainer.steps, loss=loss)
                if callback is not None:
                    callback(record)
            if run.checkpoint_due() or trainer.finished:
                state = {"trainer": trainer.state_dict(), "seconds": time.perf_counter() - started}
                run.save_checkpoint(state | {"first_loss": first_loss}, at=trainer.steps)
    return time.perf_counter() - started


def refuse_divergence(loss: float, first_loss: float, step: int) -> None:
    if not loss <= min(MAX_LOSS, MAX_LOSS_GROWTH * max(first_loss, 0.01)):
        figure = f"{loss:.3g}" if math.isfinite(loss) else "NaN"
        raise FloatingPointError(
            f"training diverged: the loss was {figure} by step {step}. The last checkpoint is kept"
        )


def save_samples(upscaler: Upscaler, test: list[Pair], run: Run) -> None:
    """A picture for the report. Each row is a detail of a test picture: bicubic, the network's, the truth."""
    scale, rows = upscaler.scale, []
    for pair in test[:SAMPLE_COUNT]:
        low, high = window(pair, SAMPLE_SIDE, scale)
        details = (pillow_bicubic(low, scale), upscaler.upscale(low), high)
        squares = (Image.fromarray(detail).crop((0, 0, SAMPLE_SIDE, SAMPLE_SIDE)) for detail in details)
        rows.append(np.hstack([np.asarray(square) for square in squares]))
    Image.fromarray(np.vstack(rows)).save(run.folder / SAMPLES)
