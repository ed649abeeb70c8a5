"""The down-scaler with which the super-resolution benchmarks were made."""

import numpy as np
from PIL import Image

from automl_gym.sr.architecture import check_scale


def crop_to_multiple(image: np.ndarray, scale: int) -> np.ndarray:
    """Drops the last rows and columns that `scale` does not divide."""
    return image[: image.shape[0] // scale * scale, : image.shape[1] // scale * scale]


def downscale(image: np.ndarray, scale: int) -> np.ndarray:
    """uint8 `[H, W, ...]` to `[H // scale, W // scale, ...]`, by antialiased bicubic with replicated edges.

    It runs down the columns first and rounds half up after each pass, as MATLAB's `imresize` does.
    """
    check_scale(scale)
    if image.dtype != np.uint8 or image.ndim not in (2, 3):
        raise ValueError(f"expected a uint8 image [H, W] or [H, W, C], not {image.dtype} {list(image.shape)}")
    if min(image.shape[:2]) < scale:
        raise ValueError(f"an image of {image.shape[1]}×{image.shape[0]} pixels cannot shrink {scale} times")
    columns = _shrink_rows(crop_to_multiple(image, scale), scale)
    return np.ascontiguousarray(_shrink_rows(columns.swapaxes(0, 1), scale).swapaxes(0, 1))


def _shrink_rows(image: np.ndarray, scale: int) -> np.ndarray:
    offsets = np.arange(-2 * scale, 3 * scale)
    weights = _cubic(np.abs(offsets - (scale - 1) / 2) / scale)
    # Whole-number weights, so that a sum which ends in exactly one half rounds the same way on every machine.
    taps = np.rint(weights * 16 * scale**3).astype(np.int32)
    starts = np.arange(0, len(image), scale)
    image = np.ascontiguousarray(image)
    total = np.full((len(starts), *image.shape[1:]), taps.sum() // 2, np.int32)
    for offset, tap in zip(offsets[taps != 0], taps[taps != 0], strict=True):
        total += image.take(starts + offset, axis=0, mode="clip") * tap
    return (total // int(taps.sum())).clip(0, 255).astype(np.uint8)


def _cubic(x: np.ndarray) -> np.ndarray:
    """Keys' kernel with a = -0.5."""
    return np.select([x <= 1, x < 2], [1.5 * x**3 - 2.5 * x**2 + 1, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2])


def pillow_bicubic(image: np.ndarray, scale: int) -> np.ndarray:
    """The baseline that every network is measured against."""
    size = (image.shape[1] * scale, image.shape[0] * scale)
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
