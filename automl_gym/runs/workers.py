"""Choosing where tasks run."""

import loky

from .device import resolve_device
from .executor import Executor, InlineExecutor
from .pool import PoolExecutor

MAX_WORKERS = 1024


def open_executor(workers: int = 1, scheduler: str | None = None, *, isolated: bool = False) -> Executor:
    """The Dask cluster at `scheduler` if one is given, else `workers` local processes.

    One worker is this process, unless it is `isolated`, so that a task which kills it does not end the caller.
    """
    if not 1 <= workers <= MAX_WORKERS:
        raise ValueError(f"workers must be from 1 to {MAX_WORKERS}, got {workers}")
    if scheduler is not None:
        from .cluster import ClusterExecutor

        return ClusterExecutor(scheduler)
    return PoolExecutor(workers) if isolated or workers > 1 else InlineExecutor()


def open_workers(
    workers: int | None, scheduler: str | None, device: str, *, most: int, isolated: bool = False
) -> Executor:
    """The executor for a command's options: by default a worker for each core, but no more than the `most` that can
    be kept busy, and only one for a GPU."""
    if workers is None:
        on_cpu = scheduler is None and resolve_device(device).type == "cpu"
        workers = min(loky.cpu_count(), most) if on_cpu else 1
    return open_executor(workers, scheduler, isolated=isolated)
