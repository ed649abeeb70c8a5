"""The CPU back end: one fused pass that plans each patch and executes the plan while its pixels are in cache.

Numba renews its cache on disk only when this file changes: touch it after editing any code that it compiles.
"""

import os
import threading
from typing import Any

import numba
import numpy as np
import torch

from automl_gym.augment.bands import Pixels, execute_bands, new_workspace, plan_bands
from automl_gym.augment.plan import Dice, partner_of
from automl_gym.augment.table import Table
from automl_gym.augment.tiles import Shape

_FORMATS = {1: torch.contiguous_format, 3: torch.channels_last}
_MOST_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_NO_STEPS = np.empty((0, 0, 0), np.int64)
BYTES_PER_THREAD = 1 << 16  # below this, waking a thread costs more than it saves
# Numba's pools may abort when entered from two threads or after a fork. Whoever finds this lock taken runs serially,
# and a forked child, such as a DataLoader worker, holds it for good.
_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


def execute(
    images: torch.Tensor, ops: torch.Tensor, steps: torch.Tensor | None, table: Table, dice: Dice
) -> tuple[torch.Tensor, ...]:
    """The new images, the operations applied [B, rows, columns], and each image's partner and mixed pixels [B]."""
    batch, channels, height, width = images.shape
    depth = channels if images.stride(1) == 1 else 1
    if images.stride(3) != depth:  # any distance between lines will do, but none between pixels
        images = images.clone(memory_format=_FORMATS[depth])
    out = torch.empty(images.shape, dtype=torch.uint8, memory_format=_FORMATS[depth])
    applied = np.array(ops.numpy(), np.int64, order="C")
    partners, mixed = np.empty(batch, np.int64), np.zeros(ops.shape[:2], np.int64)
    chosen = _NO_STEPS if steps is None else steps.contiguous().numpy()
    shape = (channels // depth, height, width, depth)
    # Plain tuples, because Numba takes far longer to recognise named ones.
    job = (
        _pixels(images, depth),
        _pixels(out, depth),
        shape,
        applied,
        chosen,
        partners,
        mixed,
        tuple(table),
        tuple(dice),
    )
    threads = min(torch.get_num_threads(), _MOST_THREADS, images.numel() // BYTES_PER_THREAD)
    if threads > 1 and _pool.acquire(blocking=False):
        try:
            _run_threaded(threads, job)
        finally:
            _pool.release()
    else:
        _run_share(0, 1, *job)
    return out, torch.from_numpy(applied), torch.from_numpy(partners), torch.from_numpy(mixed.sum(1))


def _pixels(images: torch.Tensor, depth: int) -> tuple[Any, ...]:
    """The fields of `Pixels`, with no copy."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(images.shape, images.stride(), strict=True))
    return images.as_strided((span,), (1,)).numpy(), *images.stride()[:3], depth


def _run_threaded(threads: int, job: tuple[Any, ...]) -> None:
    torch_threads = torch.get_num_threads()
    numba_threads = numba.get_num_threads()
    if torch.get_num_threads() != torch_threads:  # starting Numba's pool resets the OpenMP setting that torch reads
        torch.set_num_threads(torch_threads)
    if numba_threads == torch_threads:
        _run_shares(threads, *job)
        return
    numba.set_num_threads(threads)
    try:
        _run_shares(threads, *job)
    finally:
        numba.set_num_threads(numba_threads)


@numba.njit(cache=True, nogil=True, parallel=True)
def _run_shares(
    shares: int,
    images: Any,
    out: Any,
    layout: Any,
    ops: Any,
    steps: Any,
    partners: Any,
    mixed: Any,
    arrays: Any,
    numbers: Any,
) -> None:
    rows, curves, ignores_magnitude = arrays
    for share in numba.prange(shares):
        table = (rows, curves, ignores_magnitude)
        _run_share(np.int64(share), shares, images, out, layout, ops, steps, partners, mixed, table, numbers)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _run_share(
    share: Any,
    shares: int,
    images: Any,
    out: Any,
    layout: Any,
    ops: Any,
    steps: Any,
    partners: Any,
    mixed: Any,
    arrays: Any,
    numbers: Any,
) -> None:
    """Does one thread's share of the bands, a band being one row of patches of one image."""
    whole, table, dice = Shape(*layout), Table(*arrays), Dice(*numbers)
    batch, rows, columns = ops.shape
    work = new_workspace(whole, rows, columns)
    first, end = batch * rows * share // shares, batch * rows * (share + 1) // shares
    for image in range(first // rows, (end + rows - 1) // rows):
        bands = max(first - image * rows, 0), min(end - image * rows, rows)
        partners[image] = partner_of(dice.key, image, batch)
        mixed[image, bands[0]] = plan_bands(work, table, dice, ops, steps, image, bands, whole)
        execute_bands(work, table, Pixels(*images), Pixels(*out), image, partners[image], bands, whole)
