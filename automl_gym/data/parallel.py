"""Decoding many pictures in whichever way is quickest. The pixels are the same in all of them."""

import math
import multiprocessing
import statistics
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from automl_gym.runs import process_pool

from .pictures import Decoded, FilePictures, Pictures, Shape

CHUNK_BYTES = 2**21
PICTURES_TIMED = 5
MAX_THREADS = 8
SECONDS_FOR_THREADS = 1.5e-4  # a picture that decodes faster spends its time in Python, where threads only queue
SECONDS_FOR_PROCESSES = 0.35  # less work than this is done before processes have paid for their start


class Workers(NamedTuple):
    threads: int = 1
    processes: int = 1


def choose_workers(pictures: Pictures, shape: Shape) -> Workers:
    """Times a few pictures. It uses no more cores than torch does."""
    cores = torch.get_num_threads()
    if cores == 1 or not pictures.thread_safe:
        return Workers()
    sample = np.linspace(0, len(pictures) - 1, PICTURES_TIMED).astype(np.int64)
    seconds_each = statistics.median(decoding_seconds(pictures.subset(row), shape) for row in sample[:, None])
    may_start = isinstance(pictures, FilePictures) and not multiprocessing.current_process().daemon
    processes = cores if may_start and seconds_each * len(pictures) >= SECONDS_FOR_PROCESSES else 1
    if seconds_each < SECONDS_FOR_THREADS:
        return Workers(processes=processes)
    # Part of the work on even a large picture is Python's, so threads cannot keep many cores busy.
    return Workers(threads=min(cores, MAX_THREADS), processes=processes if cores > MAX_THREADS else 1)


def decoding_seconds(pictures: Pictures, shape: Shape) -> float:
    started = time.thread_time()
    pictures.decode(shape)
    return time.thread_time() - started


def decode_in_chunks(pictures: Pictures, shape: Shape, workers: Workers) -> Iterator[Decoded]:
    """In order, and only a few chunks ahead of the caller."""
    count = max(workers)
    step = max(1, min(CHUNK_BYTES // math.prod(shape), len(pictures) // (8 * count)))
    chunks = (pictures.subset(np.arange(at, min(at + step, len(pictures)))) for at in range(0, len(pictures), step))
    if count == 1:
        yield from (chunk.decode(shape) for chunk in chunks)
        return
    with process_pool(count) if workers.processes > 1 else ThreadPoolExecutor(count) as pool:
        ahead: deque[Future[Decoded]] = deque()
        for chunk in chunks:
            ahead.append(pool.submit(chunk.decode, shape))
            if len(ahead) > 2 * count:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
