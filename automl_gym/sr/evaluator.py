"""What gives an architecture its score: the interface, the user's own function, and training."""

import abc
import hashlib
import json
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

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
FIDELITIES = (0.125, 0.375, 1.0)
AVERAGED_SHARE, AVERAGED_COPIES = 0.2, 8
GPU_LANES = 16


class Evaluation(NamedTuple):
    """`upscaler` is the trained network, at full fidelity. `state` is what continues a training that is not there."""

    psnr: float
    upscaler: Upscaler | None = None
    state: Any = None


class Evaluator(abc.ABC):
    """Scores architectures in dB. A fidelity is the share of a full evaluation's work, so 1 is all of it."""

    fidelities: tuple[float, ...] = (1.0,)
    """Those at which it can give a score, in rising order. The last is 1."""
    baseline: float | None = None
    """What bicubic upscaling scores."""
    identity: str | None = None
    """Stands for everything but the architecture that decides a score. A cache needs it."""
    tabulated = False
    """Whether scores cost nothing, so that a search needs no workers and its true front is known."""

    @abc.abstractmethod
    def evaluate(
        self, architectures: Sequence[Architecture], fidelity: float = 1.0, states: Sequence[Any] | None = None
    ) -> list[Evaluation]:
        """Each of `states` is from an evaluation at a lower fidelity, or None. It saves work and changes no score."""

    def __call__(self, architecture: Architecture) -> float:
        return self.evaluate([architecture])[0].psnr

    @property
    def fixes(self) -> dict[str, Any]:
        """Those of the space's `cells`, `choices` and `scale` that it leaves no choice in."""
        return {}

    @property
    def floor(self) -> float:
        """The PSNR from which hypervolume counts."""
        return self.baseline or 0.0

    def lanes_on(self, device_type: Callable[[str], str]) -> int:
        """How many architectures are best evaluated in one call. `device_type` resolves a device on the workers."""
        return 1


class FunctionEvaluator(Evaluator):
    """A function from an architecture to its PSNR. It may carry a `baseline`, an `identity` and `lanes`."""

    def __init__(self, function: Callable[[Architecture], float]) -> None:
        self.function = function
        self.baseline, self.identity = getattr(function, "baseline", None), getattr(function, "identity", None)

    def evaluate(
        self, architectures: Sequence[Architecture], fidelity: float = 1.0, states: Sequence[Any] | None = None
    ) -> list[Evaluation]:
        return [Evaluation(float(self.function(architecture))) for architecture in architectures]

    def lanes_on(self, device_type: Callable[[str], str]) -> int:
        return int(getattr(self.function, "lanes", 1))


class TrainingEvaluator(Evaluator):
    """Trains an architecture on a folder's pictures and gives its PSNR on those held out.

    The PSNR is that of the mean squared error over the pictures, so that one flat picture cannot decide it.
    """

    fidelities = FIDELITIES

    def __init__(
        self,
        *,
        data: str | Path | Photos = BUILT_IN,
        recipe: str | Recipe = "fast",
        scale: int | None = None,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        self.recipe, self.seed = choose_recipe(recipe), seed
        self.device = str(device)  # resolved where the training happens, which may be another machine
        self.photos = data if isinstance(data, Photos) else read_photos(data, 2 if scale is None else scale)
        if scale not in (None, self.photos.scale):
            raise ValueError(f"these photos were read for a scale of {self.photos.scale}, not {scale}")
        self.baseline = self._pooled_psnr(pillow_bicubic(pair.low, self.photos.scale) for pair in self.photos.held_out)
        keyed = {name: value for name, value in asdict(self.recipe).items() if (name, value) != ("for_detail", False)}
        parts = [TRAINING_VERSION, keyed, self.photos.fingerprint, seed]
        self.identity = hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_crops"}

    def evaluate(
        self, architectures: Sequence[Architecture], fidelity: float = 1.0, states: Sequence[Any] | None = None
    ) -> list[Evaluation]:
        trainers = [Trainer(each, self._crops, self.recipe, seed=self.seed) for each in architectures]
        for trainer, state in zip(trainers, states or (), strict=False):
            if state is not None:
                trainer.load_state_dict(state)
        if fidelity < 1:
            return self._pause(trainers, math.ceil(fidelity * self.recipe.steps))
        train_together(trainers)
        upscalers = [trainer.upscaler() for trainer in trainers]
        return [Evaluation(self.score(upscaler), Upscaler(upscaler.network.cpu())) for upscaler in upscalers]

    def score(self, upscaler: Upscaler) -> float:
        return self._pooled_psnr(upscaler.upscale(pair.low) for pair in self.photos.held_out)

    @property
    def fixes(self) -> dict[str, Any]:
        return {"scale": self.photos.scale}

    def lanes_on(self, device_type: Callable[[str], str]) -> int:
        return GPU_LANES if device_type(self.device) == "cuda" else 1

    def _pause(self, trainers: Sequence[Trainer], steps: int) -> list[Evaluation]:
        """Part of the way the rate is high and the weights jump about, so the mean of the last few is scored."""
        copies = []
        for until in np.linspace((1 - AVERAGED_SHARE) * steps, steps, AVERAGED_COPIES):
            train_together(trainers, until)
            copies.append([trainer.weights() for trainer in trainers])
        return [
            Evaluation(self.score(trainer.upscaler(mean_of=own)), state=trainer.state_dict())
            for trainer, own in zip(trainers, zip(*copies, strict=True), strict=True)
        ]

    @cached_property
    def _crops(self) -> Crops:
        return Crops(self.photos, self.recipe.crop, resolve_device(self.device))

    def _pooled_psnr(self, outputs: Iterable[np.ndarray]) -> float:
        pairs = zip(outputs, self.photos.held_out, strict=True)
        return decibels(statistics.fmean(squared_error(output, pair.high, self.photos.scale) for output, pair in pairs))
