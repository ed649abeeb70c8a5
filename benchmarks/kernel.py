"""`augment_patches`, random draws included, beside the paper's method and the fastest peers."""

import argparse
import importlib.util
import os

import numpy as np
import torch
from kornia import augmentation
from skimage import data
from torchvision.transforms import v2

from automl_gym.augment import OPS, augment_patches
from benchmarks.grouped_kornia import grouped_kornia
from benchmarks.timing import print_table, race

# batch, channels, height, width, grid, layout
TUNED = [(128, 3, 32, 32, 2, "last"), (64, 3, 224, 224, 4, "last"), (64, 3, 224, 224, 32, "last")]
UNTUNED = [
    (128, 3, 32, 32, 2, "first"),
    (64, 3, 224, 224, 4, "first"),
    (64, 3, 224, 224, 32, "first"),
    (8, 3, 32, 32, 2, "last"),
    (512, 3, 32, 32, 2, "last"),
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


def measure(shape, device, seconds, with_peers):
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
    times = race(contenders | (peers(images, grid) if with_peers else {}), seconds)
    name = f"{batch}×{channels}×{height}×{width}, {grid}×{grid}, {layout}"
    return name, times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.4, help="for each contender and shape")
    arguments = parser.parse_args()
    tuned = [measure(shape, arguments.device, arguments.seconds, True) for shape in TUNED]
    untuned = [measure(shape, arguments.device, arguments.seconds, False) for shape in UNTUNED]
    print(f"Times as multiples of ours, on {arguments.device} with {torch.get_num_threads()} threads.\n")
    for results in (tuned, untuned):
        others = list(results[0][1])[1:]
        rows = (
            [
                name,
                f"{1e3 * times['ours']:.2f}",
                *(f"{times[o] / times['ours']:.3g}×" if o in times else "–" for o in others),
            ]
            for name, times in results
        )
        print_table(["Batch, grid, layout", "ours, ms", *others], rows)


if __name__ == "__main__":
    main()
