"""The CPU back end: one fused pass that plans each patch and executes the plan while its pixels are in cache.

Tensors reach the kernel as plain addresses, which costs far less than making arrays of them.
"""

import hashlib
import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from automl_gym.augment.bands import (
    PerPatch,
    Pixels,
    choose_patches,
    copy_bands,
    execute_plans,
    new_workspace,
    plan_bands,
)
from automl_gym.augment.checks import check_values
from automl_gym.augment.plan import DrawRules, mix_labels, partner_of
from automl_gym.augment.table import ONE, OperationTable, Tabulated
from automl_gym.augment.tiles import Shape
from automl_gym.augment.vectors import as_pointer

_FORMATS = {1: torch.contiguous_format, 3: torch.channels_last}
_MOST_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
BYTES_PER_THREAD = 1 << 16  # below this, waking a thread costs more than it saves
BYTES_TOGETHER, PATCHES_TOGETHER = 1 << 17, 512  # are planned at once, and stay in the second-level cache
# Numba's pools may abort when entered from two threads or after a fork. Whoever finds this lock taken runs serially,
# and a forked child, such as a DataLoader worker, holds it for good.
_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


def execute(
    images: Tensor,
    ops: Tensor,
    magnitudes: Tensor | None,
    labels: Tensor | None,
    tabulated: Tabulated,
    rules: DrawRules,
) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
    """The new images and labels, and each patch's operation and mixed pixels."""
    (batch, channels, height, width), strides = images.shape, images.stride()
    depth = channels if strides[1] == 1 else 1
    if strides[3] != depth:  # any distance between lines will do, but none between pixels
        images = images.clone(memory_format=_FORMATS[depth])
        strides = images.stride()
    ops, magnitudes = _packed(ops), None if magnitudes is None else _packed(magnitudes)
    out = torch.empty_like(images, memory_format=_FORMATS[depth])
    applied, mixed = torch.empty_like(ops), torch.empty_like(ops)
    old = new = None
    if labels is not None and labels.dtype == torch.float32 and not labels.requires_grad:
        old = _packed(labels)
        new = torch.empty_like(old)
    # Plain tuples, because Numba takes far longer to recognise named ones.
    job = (
        (images.data_ptr(), strides[0], strides[1], strides[2], out.data_ptr()),
        (channels // depth, height, width, depth),
        (*ops.shape, ops.data_ptr(), _address(magnitudes), applied.data_ptr(), mixed.data_ptr()),
        (0 if old is None else old.shape[1], _address(old), _address(new)),
        (*rules,),
        *tabulated.table,
    )
    threads = min(torch.get_num_threads(), _MOST_THREADS, batch * channels * height * width // BYTES_PER_THREAD)
    if threads > 1 and _pool.acquire(blocking=False):
        try:
            faults = _run_threaded(threads, job)
        finally:
            _pool.release()
    else:
        faults = _run_share(0, 1, *job)
    if faults:
        check_values(ops, magnitudes, tabulated.count)  # says which
    if labels is not None and new is None:
        new = mix_labels(labels, partner_of(rules.key, torch.arange(batch), batch), mixed, height * width)
    return out, new, applied, mixed


def _packed(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_cpu and tensor.is_contiguous() else tensor.cpu().contiguous()


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _run_threaded(threads: int, job: tuple[Any, ...]) -> int:
    _start_pool()
    if torch.get_num_threads() >= _MOST_THREADS:
        return _run_shares(threads, *job)
    before = numba.get_num_threads()
    numba.set_num_threads(torch.get_num_threads())  # OpenMP keeps its threads only while their number stays the same
    try:
        return _run_shares(threads, *job)
    finally:
        numba.set_num_threads(before)


@cache
def _start_pool() -> None:
    threads = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(threads)  # starting Numba's pool resets the OpenMP setting that torch reads


def _cached_on_disk(**options: Any) -> Callable[[Any], Any]:
    """Numba renews its cache only when the function's own file changes, so its name stands for the whole package."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))

    def decorate(function: Any) -> Any:
        function.__qualname__ += "_" + hashlib.blake2b(code, digest_size=6).hexdigest()
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)

    return decorate


@_cached_on_disk(parallel=True)
def _run_shares(
    shares: int, pixels: Any, layout: Any, patches: Any, labels: Any, rules: Any, rows: Any, curves: Any, ignores: Any
) -> int:
    faults = 0
    for share in numba.prange(shares):
        faults += _run_share(np.int64(share), shares, pixels, layout, patches, labels, rules, rows, curves, ignores)
    if not faults:
        _mix_labels(labels, patches[0], _per_patch(patches).mixed, Shape(*layout), DrawRules(*rules))
    return faults


@_cached_on_disk()
def _run_share(
    share: Any, shares: int, pixels: Any, layout: Any, patches: Any, labels: Any, numbers: Any, *arrays: Any
) -> int:
    """Does one thread's share of the bands, a band being one row of patches of one image. Nonzero for bad input."""
    whole, table, rules, each = Shape(*layout), OperationTable(*arrays), DrawRules(*numbers), _per_patch(patches)
    batch, rows, columns = patches[:3]
    images, out = _pixels(pixels, batch, whole)
    band_bytes = whole.planes * whole.height * whole.width * whole.depth // rows
    together = max(1, min(BYTES_TOGETHER // band_bytes, PATCHES_TOGETHER // columns))
    work = new_workspace(whole, rows, columns, together)
    start, stop = batch * rows * share // shares, batch * rows * (share + 1) // shares
    for first in range(start, stop, together):
        end = min(first + together, stop)
        if choose_patches(table, rules, each, first * columns, end * columns):
            return 1
        plan_bands(work, table, rules, each, first, end, whole)
        copy_bands(work, images, out, first, end, whole)
        execute_plans(work, table, images, out, rules.key, batch, whole)
    if shares == 1:
        _mix_labels(labels, batch, each.mixed, whole, rules)
    return 0


@register_jitable
def _pixels(job: Any, batch: int, whole: Shape) -> tuple[Pixels, Pixels]:
    """The images as they lie, and the packed output."""
    source, image, plane, line, target = job
    planes, height, width, depth = whole
    run = width * depth
    span = (batch - 1) * image + (planes - 1) * plane + (height - 1) * line + run
    out = numba.carray(as_pointer(target), batch * planes * height * run, np.uint8)
    images = Pixels(numba.carray(as_pointer(source), span, np.uint8), image, plane, line, depth)
    return images, Pixels(out, planes * height * run, height * run, run, depth)


@register_jitable
def _per_patch(job: Any) -> PerPatch:
    batch, rows, columns, ops, magnitudes, applied, mixed = job
    count = batch * rows * columns
    return PerPatch(
        numba.carray(as_pointer(ops), count, np.int64),
        numba.carray(as_pointer(magnitudes), count if magnitudes else 0, np.float32),
        numba.carray(as_pointer(applied), count, np.int64),
        numba.carray(as_pointer(mixed), count, np.int64),
    )


@register_jitable
def _mix_labels(job: Any, batch: int, mixed: Any, whole: Shape, rules: DrawRules) -> None:
    """`mix_labels` for float32."""
    classes, source, target = job
    patches = len(mixed) // batch
    old = numba.carray(as_pointer(source), (batch, classes), np.float32)
    new = numba.carray(as_pointer(target), (batch, classes), np.float32)
    for image in range(batch):
        total = 0
        for patch in range(patches):
            total += mixed[np.uint64(image * patches + patch)]
        share = np.float32(total / (ONE * whole.height * whole.width))
        own, other, out = old[image], old[partner_of(rules.key, image, batch)], new[image]
        for index in range(classes):
            out[index] = own[index] + share * (other[index] - own[index])
