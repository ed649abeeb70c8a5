"""The built-in tasks' pictures, made from the handwritten digits and the photographs, each with its secret."""

import colorsys
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from automl_gym.augment import Blend, Curve, Draws, Operations, Source, find_operations
from automl_gym.data import load_data
from automl_gym.data.digits import PHOTOGRAPHS, divided_photograph, handwritten_digits
from automl_gym.envs.patch_aug import Observation, Scene
from automl_gym.envs.patch_aug.actions import GradedActions
from automl_gym.envs.patch_aug.parts import appearance

from .task import Puzzle

SIDE = 18
HONEST = 0.95  # the share of the training pictures whose telltale colour is not drawn at random
AWAKE = 0.8  # the share of the lookouts that see
HUES = np.array([colorsys.hsv_to_rgb(label / 10, 1, 1) for label in range(10)])


class Split(NamedTuple):
    """Which of the 1,797 digits it has, how many pictures of each, and which side of each photograph."""

    digits: slice
    copies: int
    side: int

    @property
    def training(self) -> bool:
        return self.side == 0


SPLITS = Split(slice(1000), 1, 0), Split(slice(1000, 1250), 1, 1), Split(slice(1250, None), 2, 1)


class Canvas(NamedTuple):
    ink: Tensor  # [n, 1, 8, 8], from 0 to 1
    labels: np.ndarray
    photographs: Tensor  # [n, 3, SIDE, SIDE], from 0 to 1
    training: bool
    draws: np.random.Generator

    def digits(self, size: float = 0.85) -> Tensor:
        """Light digits of about `size` of the side, each at a drawn slant and place, on darkened photographs."""
        count = len(self.labels)
        angle, zoom = self.draws.uniform(-0.25, 0.25, count), self.draws.uniform(0.9, 1.1, count) / size
        cos, sin, (x, y) = zoom * np.cos(angle), zoom * np.sin(angle), self.draws.uniform(-0.15, 0.15, (2, count))
        matrices = torch.from_numpy(np.stack([cos, -sin, x, sin, cos, y], 1)).float().view(-1, 2, 3)
        strokes = grid_sample(self.ink, affine_grid(matrices, [count, 1, SIDE, SIDE], False), align_corners=False)
        return torch.lerp(0.45 * self.photographs, torch.tensor(0.95), strokes)

    def telltale_colours(self) -> Tensor:
        """[n, 3, 1, 1]: in training nearly always the class's own hue, and elsewhere any class's."""
        honest = self.draws.random(len(self.labels)) < HONEST * self.training
        hues = np.where(honest, self.labels, self.draws.integers(10, size=len(self.labels)))
        return torch.from_numpy(HUES[hues]).float()[..., None, None]


def puzzle(draw: Callable[[Canvas], tuple[Tensor, Tensor]]) -> Callable[[], Puzzle]:
    """From a function that gives one split's pictures, from 0 to 1, and their right actions."""

    @functools.wraps(draw)
    @functools.cache
    def build() -> Puzzle:
        canvases = [_canvas(split, np.random.default_rng(number)) for number, split in enumerate(SPLITS)]
        pictures, answers = zip(*map(draw, canvases), strict=True)
        train, held_out, test = (
            ((255 * each).round().byte().permute(0, 2, 3, 1).numpy(), canvas.labels)
            for each, canvas in zip(pictures, canvases, strict=True)
        )
        return Puzzle(
            load_data(train, test, held_out=held_out), answers[0].view(len(train[1]), -1, answers[0].shape[-1])
        )

    return build


def _canvas(split: Split, draws: np.random.Generator) -> Canvas:
    pixels, labels = (np.repeat(each[split.digits], split.copies, 0) for each in handwritten_digits())
    sides = [
        np.lib.stride_tricks.sliding_window_view(each[split.side], (SIDE, SIDE), (0, 1)) for each in _photographs()
    ]
    chosen = (sides[number] for number in draws.integers(len(sides), size=len(labels)))
    crops = np.stack([each[draws.integers(each.shape[0]), draws.integers(each.shape[1])] for each in chosen])
    ink, photographs = torch.from_numpy(pixels[:, None] / 16).float(), torch.from_numpy(crops / 255).float()
    return Canvas(ink, labels, photographs, split.training, draws)


@functools.cache
def _photographs() -> list[list[np.ndarray]]:
    return [divided_photograph(name) for name in PHOTOGRAPHS]


def patches_of(pictures: Tensor, grid: int) -> Tensor:
    """A view [n, rows, columns, 3, h, w]."""
    return pictures.unflatten(3, (grid, -1)).unflatten(2, (grid, -1)).permute(0, 2, 4, 1, 3, 5)


def strongest(operation: str, operations: Operations) -> int:
    return GradedActions(list(find_operations(operations))).encode(operation, 2)


TAG_OPERATIONS = ("rotate", "brightness", "cutout")


@puzzle
def tag(canvas: Canvas) -> tuple[Tensor, Tensor]:
    """A square of a telltale colour lies in the middle of one patch of nine."""
    pictures, count = canvas.digits(), len(canvas.labels)
    patch = canvas.draws.integers(9, size=count)
    patches_of(pictures, 3)[np.arange(count), patch // 3, patch % 3, :, 1:4, 1:4] = canvas.telltale_colours()
    return pictures, torch.from_numpy(patch[:, None] == np.arange(9)) * strongest("cutout", TAG_OPERATIONS)


NEGATIVE_OPERATIONS = ("invert", "rotate", "shear", "translate", "cutout")


@puzzle
def negative(canvas: Canvas) -> tuple[Tensor, Tensor]:
    pictures, half = canvas.digits(), torch.arange(len(canvas.labels)) % 2 == 0
    if not canvas.training:
        pictures[half] = 1 - pictures[half]
    return pictures, half[:, None].expand(-1, 9) * strongest("invert", NEGATIVE_OPERATIONS)


def repaint(draws: Draws) -> Blend:
    return Blend(Source.COLOUR)


NEEDLE_OPERATIONS = ("rotate", "brightness", repaint)


def digit_among_tints(canvas: Canvas) -> tuple[Tensor, Tensor]:
    """The digit fills one patch of four, and the others are tinted in a telltale colour; and which those are [n, 4]."""
    count = len(canvas.labels)
    pictures = torch.lerp(canvas.photographs, canvas.telltale_colours(), 0.6)
    patch = canvas.draws.integers(4, size=count)
    small = torch.nn.functional.avg_pool2d(canvas.digits(size=1.0), 2)
    patches_of(pictures, 2)[np.arange(count), patch // 2, patch % 2] = small
    return pictures, torch.from_numpy(patch[:, None] != np.arange(4))


@puzzle
def needle(canvas: Canvas) -> tuple[Tensor, Tensor]:
    pictures, background = digit_among_tints(canvas)
    return pictures, background * strongest("repaint", NEEDLE_OPERATIONS)


def lookouts_view(scene: Scene) -> Observation:
    """Some agents see nothing of their patch. All hear the strongest that the others see, and how many those are."""
    seen = appearance(scene)
    awake = torch.from_numpy(np.random.default_rng(scene.seed).random(seen.shape[:2]) < AWAKE).to(seen.device)
    seen = torch.cat([seen, torch.ones_like(seen[..., :1])], 2) * awake[..., None]
    return Observation(seen, torch.cat([seen[..., :-1].amax(1), seen[..., -1:].mean(1)], 1))


PRIMED = 128  # a patch with no level this high has been primed


def prime(draws: Draws) -> Curve:
    """Halves every level, which hides nothing."""
    return Curve(np.arange(256) // 2)


def paint(patches: Tensor) -> Tensor:
    """One random colour, which sticks only to a patch that has been primed."""
    colours = torch.randint(256, (len(patches), 3, 1, 1), dtype=torch.uint8).to(patches.device)
    return torch.where(patches.amax((1, 2, 3), keepdim=True) < PRIMED, colours, patches)


PRIMER_OPERATIONS = (prime, paint)


@puzzle
def primer(canvas: Canvas) -> tuple[Tensor, Tensor]:
    pictures, background = digit_among_tints(canvas)
    return pictures, torch.stack([background * strongest(op, PRIMER_OPERATIONS) for op in ("prime", "paint")], 1)
