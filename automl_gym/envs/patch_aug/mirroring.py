"""Decides from the training images whether mirroring them would confuse their classes.

A quick classifier, ridge regression on random filters, is fitted twice: once as it comes, and once blind to which way
an image faces, which is what training on mirrored images does. Where the blind one is clearly worse, the classes
differ by their direction.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, conv2d, interpolate, normalize, one_hot

from automl_gym.data import ImageSet

MOST_IMAGES, MOST_CLASSES, FEWEST_IMAGES = 1200, 100, 16
SIDE, FILTERS, FILTER_SIDE = 32, 96, 7
RIDGE = 0.3
CLEAR, CLEAR_IN_ONE_CLASS = 2.5, 4.0  # standard errors; higher where any of many classes may reach it by chance

_decided: dict[str, bool] = {}


def mirroring_is_harmless(data: ImageSet) -> bool:
    if data.fingerprint not in _decided:
        overall, worst_class = harm_of_mirroring(data) if len(data) >= FEWEST_IMAGES else (0, 0)
        _decided[data.fingerprint] = overall < CLEAR and worst_class < CLEAR_IN_ONE_CLASS
    return _decided[data.fingerprint]


@torch.no_grad()
@torch.autocast("cpu", enabled=False)
def harm_of_mirroring(data: ImageSet) -> tuple[float, float]:
    """How much worse the blind classifier is, in standard errors: on all images, and on its worst class."""
    generator = np.random.default_rng(0)
    images, labels = thumbnails(data, generator)
    filters = _random_filters(images, generator)
    features, mirrored = (
        torch.cat([_features(part, filters) for part in x.split(128)]) for x in (images, images.flip(3))
    )
    blind, facing = (features + mirrored) / 2, (features - mirrored) / 2
    blind, spread = blind - blind.mean(0), torch.cat([features, mirrored]).std(0).clamp(min=1e-6)
    blind_kernel, facing_kernel = ((x / spread) @ (x / spread).T / len(spread) for x in (blind, facing))
    gains = _margins(blind_kernel + facing_kernel, labels) - _margins(blind_kernel, labels)
    by_class = [_standard_errors(gains[labels == label]) for label in range(int(labels.max()) + 1)]
    return _standard_errors(gains), max(by_class)


def thumbnails(data: ImageSet, generator: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A sample of the images, small, from 0 to 1 and on the CPU; and their classes, numbered anew."""
    rows = _sample(data.labels.numpy(force=True), generator)
    images = torch.cat([_small(data.take(part).cpu()) for part in np.array_split(rows, -(-len(rows) // 64))])
    return images, data.labels.cpu()[rows].unique(return_inverse=True)[1]


def _sample(labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """As many of each class as there are, up to an equal share."""
    classes = generator.permutation(np.unique(labels))[:MOST_CLASSES]
    members = (generator.permutation(np.flatnonzero(labels == label)) for label in classes)
    return np.sort(np.concatenate([rows[: MOST_IMAGES // len(classes)] for rows in members]))


def _small(images: Tensor) -> Tensor:
    return images / 255 if images.shape[2:] == (SIDE, SIDE) else interpolate(images / 255, SIDE, mode="area")


def _random_filters(images: Tensor, generator: np.random.Generator) -> Tensor:
    """Pieces of the images themselves, those with more contrast more often."""
    pieces = images.unfold(2, FILTER_SIDE, 1).unfold(3, FILTER_SIDE, 1)
    picks = (generator.integers(pieces.shape[axis], size=16 * FILTERS) for axis in (0, 2, 3))
    image, top, left = picks
    pieces = pieces[image, :, top, left]
    pieces = pieces - pieces.mean((2, 3), keepdim=True)
    contrast = pieces.square().sum((1, 2, 3)).double().numpy() + 1e-9
    chosen = pieces[generator.choice(len(pieces), FILTERS, replace=False, p=contrast / contrast.sum())]
    return normalize(chosen.flatten(1)).view_as(chosen)


def _features(images: Tensor, filters: Tensor) -> Tensor:
    """Which filters fit anywhere in an image, and where in it they fit on the whole, whatever its contrast."""
    fits = conv2d(images.contiguous(memory_format=torch.channels_last), filters, stride=2, padding=0).abs_()
    anywhere, by_place = fits.amax((2, 3)), adaptive_avg_pool2d(fits, 2).flatten(1)
    return torch.cat([normalize(anywhere), normalize(by_place)], 1)


def _margins(kernel: Tensor, labels: Tensor) -> Tensor:
    """Whether each image is classified rightly by the fit to all the others, softened so that near misses count."""
    targets = one_hot(labels).float()
    inverse = torch.linalg.inv(kernel + RIDGE * torch.eye(len(kernel)))
    centred = targets - targets.mean(0)
    scores = centred - inverse @ centred / inverse.diagonal()[:, None]
    return (10 * scores).softmax(1)[torch.arange(len(labels)), labels]


def _standard_errors(gains: Tensor) -> float:
    """The floor on the spread keeps a gain that is steady but tiny from counting."""
    return float(gains.mean() / gains.std(correction=0).clamp(min=0.1) * len(gains) ** 0.5)
