"""`augment_patches`, random draws included, beside the paper's method and the fastest peers.

Each call is timed alone, straight after a training step, as users make it. It then finds nothing in the caches.
"""

import argparse
import importlib.util
import os
import statistics
import time

import numpy as np
import torch
from kornia import augmentation
from skimage import data
from torch import nn
from torchvision.transforms import v2

from automl_gym.augment import OPS, augment_patches
from benchmarks.grouped_kornia import grouped_kornia
from benchmarks.timing import print_table, race

WARM_UP = 3
# batch, channels, height, width, grid, layout
TUNED = [(128, 3, 32, 32, 2, "last"), (64, 3, 224, 224, 4, "last"), (64, 3, 224, 224, 32, "last")]
UNTUNED = [
    (128, 3, 32, 32, 2, "first"),
    (64, 3, 224, 224, 4, "first"),
    (64, 3, 224, 224, 32, "first"),
    (8, 3, 32, 32, 2, "last"),
    (512, 3, 32, 32, 2, "last"),
    (192, 3, 36, 36, 2, "last"),
    (48, 3, 192, 192, 3, "last"),
    (48, 3, 97, 131, 3, "last"),
    (64, 1, 96, 96, 4, "first"),
    (32, 3, 160, 160, 4, "strided"),
    (16, 3, 448, 448, 4, "last"),
    (128, 3, 32, 32, 8, "last"),
    (128, 3, 32, 32, 32, "last"),
]


def photo_batch(batch, channels, height, width, layout, device):
    photo = torch.from_numpy(data.astronaut()).permute(2, 0, 1)[:channels].to(device)
    corners = np.random.default_rng(0).integers((513 - height, 510 - width), size=(batch, 2))
    images = torch.stack([photo[:, y : y + height, x : x + width + 3] for y, x in corners]).contiguous()[..., :width]
    formats = {"first": torch.contiguous_format, "last": torch.channels_last}
    return images if layout == "strided" else images.contiguous(memory_format=formats[layout])


def peers(images, grid):
    trivial = v2.TrivialAugmentWide()
    choices = [augmentation.RandomRotation(45), augmentation.RandomInvert(), augmentation.RandomSolarize()]
    patchwise = augmentation.PatchSequential(*choices, grid_size=(grid, grid), patchwise_apply=False, random_apply=1)
    contenders = {
        "TrivialAugmentWide": lambda: torch.stack([trivial(image) for image in images]),
        "PatchSequential": lambda: patchwise(images / 255),
    }
    if grid > 4:  # it would take minutes
        del contenders["PatchSequential"]
    if images.is_cpu and importlib.util.find_spec("albumentations"):
        contenders["Albumentations"] = albumentations_on(images)
    return contenders


def albumentations_on(images):
    """One comparable operation on half of the whole images, which changes as many pixels as we do."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it goes online
    import albumentations as a
    import cv2

    cv2.setNumThreads(torch.get_num_threads())
    warps = [{"shear": (-24, 24)}, {"translate_percent": (-0.45, 0.45)}, {"rotate": (-45, 45)}]
    choices = [a.Affine(**warp, interpolation=cv2.INTER_NEAREST) for warp in warps]
    choices += [a.InvertImg(), a.Equalize(), a.Solarize(), a.Posterize(), a.RandomBrightnessContrast(), a.Sharpen()]
    choices += [a.RandomBrightnessContrast(contrast_limit=0), a.ToGray(), a.Erasing(), a.CoarseDropout()]
    transform, arrays = a.Compose([a.OneOf(choices, p=0.5)]), images.permute(0, 2, 3, 1).contiguous().numpy()
    return lambda: np.stack([transform(image=array)["image"] for array in arrays])


def training_step(device):
    layers = [
        nn.Conv2d(3, 32, 3),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3, 2),
        nn.BatchNorm2d(64),
        nn.ReLU(),
    ]
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)).to(device)
    optimizer = torch.optim.SGD(network.parameters(), 0.01)
    inputs, labels = torch.rand(64, 3, 32, 32, device=device), torch.arange(64, device=device) % 10

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(inputs), labels).backward()
        optimizer.step()

    return step


def between_steps(contenders, device, rounds):
    """Median seconds of one call of each contender. They take turns, and a training step comes before every call."""
    step, times = training_step(device), {name: [] for name in contenders}
    wait = torch.get_device_module(device).synchronize
    for _ in range(WARM_UP + rounds):
        for name, call in contenders.items():
            step()
            wait()
            start = time.perf_counter()
            call()
            wait()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken[WARM_UP:]) for name, taken in times.items()}


def measure(shape, device, rounds, with_peers):
    batch, channels, height, width, grid, layout = shape
    images = photo_batch(batch, channels, height, width, layout, device)
    ops = torch.randint(len(OPS), (batch, grid, grid), device=device)
    labels = torch.eye(10, device=device)[torch.arange(batch) % 10]
    contenders = {
        "ours": lambda: augment_patches(images, ops, labels),
        "grouped Kornia": lambda: grouped_kornia(images, ops, labels),
        "Kornia back end": lambda: augment_patches(images, ops, labels, backend="kornia"),
        "copy": images.clone,
    }
    times = between_steps(contenders | (peers(images, grid) if with_peers else {}), device, rounds)
    ours = times.pop("ours")
    looped = race({name: contenders[name] for name in ("ours", "grouped Kornia")}, seconds=0.01 * rounds)
    return {
        "Batch, grid, layout": f"{batch}×{channels}×{height}×{width}, {grid}×{grid}, {layout}",
        "ours, ms": f"{1e3 * ours:.2f}",
        **{name: f"{taken / ours:.3g}×" for name, taken in times.items()},
        "grouped Kornia, both in a tight loop": f"{looped['grouped Kornia'] / looped['ours']:.3g}×",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=15, help="timed calls of each contender on each shape")
    arguments = parser.parse_args()
    print(f"Times as multiples of ours, on {arguments.device} with {torch.get_num_threads()} threads.\n")
    for shapes in (TUNED, UNTUNED):
        results = [measure(shape, arguments.device, arguments.rounds, shapes is TUNED) for shape in shapes]
        print_table(list(results[0]), ([result.get(column, "–") for column in results[0]] for result in results))


if __name__ == "__main__":
    main()
