"""`automl-gym fit`."""

import os
import time
from typing import Any

import numpy as np
from PIL import Image

from automl_gym.cli.fit_settings import FIT_STEPS, FitSettings
from automl_gym.report.fit import SAMPLES, fit_report
from automl_gym.runs import Progress, Run, read_run, resolve_device
from automl_gym.sr import Architecture, Trainer, Upscaler, read_pairs, read_photos
from automl_gym.sr.crops import Crops
from automl_gym.sr.photos import Pair, fingerprint, window
from automl_gym.sr.resize import pillow_bicubic
from automl_gym.sr.upscaler import MODEL_FILE, mean_quality

MAX_PIXELS = 2**28  # of training pictures in memory, at 2.5 bytes each
LOG_STEPS = 50
SAMPLE_COUNT, SAMPLE_SIDE = 3, 96

Settings = FitSettings


def run(settings: FitSettings) -> dict[str, Any]:
    """Returns what result.json holds."""
    architecture, recipe = find_architecture(settings.architecture), settings.training_recipe(FIT_STEPS)
    device, scale = resolve_device(settings.device), settings.scale
    test = None if settings.test is None else read_pairs(settings.test, scale)
    photos = read_photos(settings.data, scale, hold_out=test is None, max_pixels=MAX_PIXELS)
    test = test or photos.held_out
    data = {"train": photos.fingerprint, "test": fingerprint(test), "architecture": str(architecture)}
    with Run.open("fit", settings, data=data) as fit:
        if fit.result is None:
            trainer = Trainer(architecture, Crops(photos, recipe.crop, device), recipe, seed=settings.seed)
            seconds = train(trainer, fit)
            upscaler = trainer.upscaler()
            upscaler.save(fit.folder / MODEL_FILE)
            save_samples(upscaler, test, fit)
            bicubic = mean_quality((pillow_bicubic(pair.low, scale) for pair in test), test, scale)
            fit.finish(
                {
                    **upscaler.quality(test),
                    **{f"bicubic_{name}": value for name, value in bicubic.items()},
                    "train_seconds": seconds,
                    "steps": recipe.steps,
                    "architecture": str(architecture),
                    **architecture.cost(scale)._asdict(),
                }
            )
        fit_report(read_run(fit.folder)).save(fit.folder / "report.html")
    result = fit.result or {}
    print(f"PSNR {result['psnr']:.2f} dB (bicubic {result['bicubic_psnr']:.2f}), SSIM {result['ssim']:.4f}")
    print(f"See {fit.folder / 'report.html'}. Use it with: automl-gym upscale PHOTO --model {fit.folder}")
    return result


def find_architecture(text: str) -> Architecture:
    if not text or not os.path.isdir(text):  # noqa: PTH112 - pathlib raises on a text too long to be a file's name
        return Architecture.parse(text)
    front = (read_run(text).result or {}).get("front")
    if not front:
        raise ValueError(f"{text} holds no finished search with a front")
    return Architecture.parse(max(front, key=lambda entry: entry["psnr"])["architecture"])


def train(trainer: Trainer, fit: Run) -> float:
    """Trains to the end from the last checkpoint, and returns the seconds that all the training took."""
    state = fit.load_checkpoint()
    if state is not None:
        trainer.load_state_dict(state["trainer"])
    started = time.perf_counter() - (state["seconds"] if state else 0.0)
    with Progress("Training", trainer.recipe.steps, done=trainer.steps) as bar:
        while not trainer.finished:
            trainer.step()
            if trainer.steps % LOG_STEPS == 0 or trainer.finished:
                loss = trainer.take_loss() / (trainer.steps % LOG_STEPS or LOG_STEPS)
                if not np.isfinite(loss):
                    raise FloatingPointError(f"the loss was NaN by step {trainer.steps}; the last checkpoint is kept")
                fit.log({"step": trainer.steps, "loss": loss})
                bar.update(trainer.steps, loss=loss)
            if fit.checkpoint_due() or trainer.finished:
                state = {"trainer": trainer.state_dict(), "seconds": time.perf_counter() - started}
                fit.save_checkpoint(state, at=trainer.steps)
    return time.perf_counter() - started


def save_samples(upscaler: Upscaler, test: list[Pair], fit: Run) -> None:
    """A picture for the report. Each row is a detail of a test picture: bicubic, the network's, the truth."""
    scale, rows = upscaler.scale, []
    for pair in test[:SAMPLE_COUNT]:
        low, high = window(pair, SAMPLE_SIDE, scale)
        details = (pillow_bicubic(low, scale), upscaler.upscale(low), high)
        squares = (Image.fromarray(detail).crop((0, 0, SAMPLE_SIDE, SAMPLE_SIDE)) for detail in details)
        rows.append(np.hstack([np.asarray(square) for square in squares]))
    Image.fromarray(np.vstack(rows)).save(fit.folder / SAMPLES)
