"""Decoding many pictures in whichever way is quickest. The pixels are the same in all of them."""

import math
import multiprocessing
import os
import statistics
import time
import timeit
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from operator import methodcaller
from typing import NamedTuple

import loky
import numpy as np
import torch

from automl_gym.runs import process_pool

from .pictures import Decoded, FilePictures, Pictures
from .preparation import Preparation

CHUNK_BYTES = 2**21
PICTURES_TIMED = 5
MAX_THREADS = 8
SECONDS_FOR_THREADS = 1.5e-4  # a picture that decodes faster spends its time in Python, where threads only queue
SECONDS_FOR_PROCESSES = 0.35  # less work than this is done before processes have paid for their start


class Workers(NamedTuple):
    threads: int = 1
    processes: int = 1


def decoding_cores() -> int:
    """As many as torch uses. torchrun sets that to one for every rank, so there each rank takes its share."""
    if ranks := os.environ.get("LOCAL_WORLD_SIZE"):
        return max(torch.get_num_threads(), loky.cpu_count() // int(ranks))
    return torch.get_num_threads()


def choose_workers(work: Callable[[Pictures], object], pictures: Pictures) -> Workers:
    """Times the work on a few pictures."""
    cores = decoding_cores()
    if cores == 1 or not pictures.thread_safe or len(pictures) <= PICTURES_TIMED:
        return Workers()
    sample = np.linspace(0, len(pictures) - 1, PICTURES_TIMED).astype(np.int64)
    seconds_each = statistics.median(seconds_for(work, pictures.subset(row)) for row in sample[:, None])
    may_start = isinstance(pictures, FilePictures) and not multiprocessing.current_process().daemon
    processes = cores if may_start and seconds_each * len(pictures) >= SECONDS_FOR_PROCESSES else 1
    if seconds_each < SECONDS_FOR_THREADS:
        return Workers(processes=processes)
    # Part of the work on even a large picture is Python's, so threads cannot keep many cores busy.
    return Workers(threads=min(cores, MAX_THREADS), processes=processes if cores > MAX_THREADS else 1)


def seconds_for(work: Callable[[Pictures], object], pictures: Pictures) -> float:
    """The quicker of two tries: with cold caches a tiny picture would pass for one that threads speed up."""
    return min(timeit.repeat(lambda: work(pictures), timer=time.thread_time, repeat=2, number=1))


def map_in_chunks[Result](
    work: Callable[[Pictures], Result], pictures: Pictures, largest: int, workers: Workers | None = None
) -> Iterator[Result]:
    """`work` on chunks of at most `largest` pictures, in order, and only a few chunks ahead of the caller."""
    workers = workers or choose_workers(work, pictures)
    count = max(workers)
    step = max(1, min(largest, len(pictures) // (8 * count)))
    chunks = (pictures.subset(np.arange(at, min(at + step, len(pictures)))) for at in range(0, len(pictures), step))
    if count == 1:
        yield from map(work, chunks)
        return
    with ExitStack() as stack:
        pools = (process_pool() for _ in range(count)) if workers.processes > 1 else [ThreadPoolExecutor(count)]
        ahead: deque[Future[Result]] = deque()
        for chunk, pool in zip(chunks, cycle(map(stack.enter_context, pools))):
            ahead.append(pool.submit(work, chunk))
            if len(ahead) > 2 * count:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def decode_in_chunks(pictures: Pictures, preparation: Preparation, workers: Workers | None = None) -> Iterator[Decoded]:
    largest = CHUNK_BYTES // math.prod(preparation.shape)
    return map_in_chunks(methodcaller("decode", preparation), pictures, largest, workers)


def prepare_files(paths: Sequence[str | os.PathLike[str]], preparation: Preparation) -> Iterator[np.ndarray | str]:
    """For each file in turn, uint8 `[H, W, C]` or why it cannot be read. Only a few are in memory at a time."""
    for chunk in decode_in_chunks(FilePictures([os.fspath(path) for path in paths]), preparation):
        yield from (chunk.problems.get(row, pixels) for row, pixels in enumerate(chunk.pixels))
