"""PSNR and SSIM by the super-resolution benchmarks' protocol: rounded Y, with `scale` pixels shaved off."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

LUMA = (0.299, 0.587, 0.114)
PLANES = np.array([LUMA, np.subtract((1, 0, 0), LUMA), np.subtract((0, 0, 1), LUMA)], np.float32)  # Y, R − Y, B − Y
MAX_PSNR = 100.0  # what identical images get, so that means and JSON stay finite
SSIM_WINDOW = 11
BAND_PIXELS = 2**20


def psnr(output: np.ndarray, truth: np.ndarray, scale: int = 2) -> float:
    """The peak signal-to-noise ratio in dB between two uint8 RGB images `[H, W, 3]`."""
    return decibels(squared_error(output, truth, scale))


def ssim(output: np.ndarray, truth: np.ndarray, scale: int = 2) -> float:
    """The structural similarity of two uint8 RGB images `[H, W, 3]`: an 11×11 Gaussian window, σ 1.5."""
    from skimage.metrics import structural_similarity

    measure = partial(
        structural_similarity, data_range=255, gaussian_weights=True, sigma=1.5, use_sample_covariance=False
    )
    return _mean_over_bands(measure, output, truth, scale, SSIM_WINDOW)


def squared_error(output: np.ndarray, truth: np.ndarray, scale: int) -> float:
    """The mean squared error of Y, in levels of 0 to 255."""
    return _mean_over_bands(lambda first, second: np.square(first - second).mean(), output, truth, scale, 1)


def decibels(mean_squared_error: float) -> float:
    return min(10 * math.log10(255**2 / mean_squared_error), MAX_PSNR) if mean_squared_error else MAX_PSNR


def _mean_over_bands(measure: Callable, output: np.ndarray, truth: np.ndarray, scale: int, window: int) -> float:
    """`measure` is a mean over every `window` in two planes of Y. A large picture is taken in bands, to save memory."""
    if output.shape != truth.shape:
        raise ValueError(f"the images differ in shape: {list(output.shape)} and {list(truth.shape)}")
    for image in (output, truth):
        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise ValueError(f"expected uint8 RGB [H, W, 3], not {image.dtype} {list(image.shape)}")
    height, width = truth.shape[:2]
    if min(height, width) < 2 * scale + window:
        raise ValueError(f"an image needs {2 * scale + window} pixels a side to be measured, not {width}×{height}")
    shaved = [image[scale : height - scale, scale : width - scale] for image in (output, truth)]
    rows, band = height - 2 * scale - window + 1, max(1, BAND_PIXELS // width)
    tops = range(0, rows, band)
    means = [measure(*(_y(image[top : top + band + window - 1]) for image in shaved)) for top in tops]
    return float(sum(mean * (min(band, rows - top) / rows) for mean, top in zip(means, tops, strict=True)))


def _y(image: np.ndarray) -> np.ndarray:
    return np.floor(16.5 + image @ (219 * np.array(LUMA)) / 255)
