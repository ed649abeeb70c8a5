"""Scoring an architecture by training it."""

import hashlib
import json
import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from automl_gym.runs import resolve_device
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.crops import Crops
from automl_gym.sr.photos import Photos, read_photos
from automl_gym.sr.quality import decibels, squared_error
from automl_gym.sr.recipes import BUILT_IN, Recipe, choose_recipe
from automl_gym.sr.resize import pillow_bicubic
from automl_gym.sr.training import Trainer, train_together
from automl_gym.sr.upscaler import Upscaler

TRAINING_VERSION = 1  # part of every cache key: raise it when a change to training changes scores
GPU_LANES = 16
LATENCY_OUTPUT = (360, 640)


class Trained(NamedTuple):
    psnr: float
    upscaler: Upscaler


class TrainingEvaluator:
    """Trains an architecture on a folder's pictures and gives its PSNR on those held out.

    The PSNR is that of the mean squared error over the pictures, so that one flat picture cannot decide it.
    """

    def __init__(
        self,
        *,
        data: str | Path | Photos = BUILT_IN,
        recipe: str | Recipe = "fast",
        scale: int = 2,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        self.recipe, self.seed = choose_recipe(recipe), seed
        self.device = str(device)  # resolved where the training happens, which may be another machine
        self.photos = data if isinstance(data, Photos) else read_photos(data, scale)
        on_gpu = self.device.startswith("cuda") or (self.device == "auto" and torch.cuda.is_available())
        self.lanes = GPU_LANES if on_gpu else 1  # how many are best trained at once

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_crops"}

    def __call__(self, architecture: Architecture) -> float:
        return self.train([architecture])[0].psnr

    def train(self, architectures: Sequence[Architecture]) -> list[Trained]:
        trainers = [Trainer(each, self._crops, self.recipe, seed=self.seed) for each in architectures]
        train_together(trainers)
        upscalers = [trainer.upscaler() for trainer in trainers]
        scores = [self.score(upscaler) for upscaler in upscalers]
        return [Trained(psnr, Upscaler(each.network.cpu())) for psnr, each in zip(scores, upscalers, strict=True)]

    def score(self, upscaler: Upscaler) -> float:
        return self._pooled_psnr(upscaler.upscale(pair.low) for pair in self.photos.held_out)

    @cached_property
    def baseline(self) -> float:
        """What bicubic upscaling scores."""
        return self._pooled_psnr(pillow_bicubic(pair.low, self.photos.scale) for pair in self.photos.held_out)

    @property
    def identity(self) -> str:
        """Stands for everything but the architecture that decides a score."""
        parts = [TRAINING_VERSION, asdict(self.recipe), self.photos.fingerprint, self.seed]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @cached_property
    def _crops(self) -> Crops:
        return Crops(self.photos, self.recipe.crop, resolve_device(self.device))

    def _pooled_psnr(self, outputs: Iterable[np.ndarray]) -> float:
        pairs = zip(outputs, self.photos.held_out, strict=True)
        return decibels(statistics.fmean(squared_error(output, pair.high, self.photos.scale) for output, pair in pairs))


@torch.no_grad()
def measure_latency(architecture: Architecture, scale: int, device: str) -> float:
    """The seconds that the quickest of three passes takes to make 640×360 pixels of luma."""
    network = Upscaler(architecture.build(scale=scale).to(resolve_device(device))).network
    luma = torch.full((1, 1, *(side // scale for side in LATENCY_OUTPUT)), 0.5, device=network.head.weight.device)
    times = []
    for _ in range(4):
        started = time.perf_counter()
        network(luma)[0, 0, 0, 0].item()
        times.append(time.perf_counter() - started)
    return min(times[1:])
