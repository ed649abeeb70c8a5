"""Timing that gives fair ratios: contenders take turns within one run, and each is summed up by its median."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import torch


def race(contenders: Mapping[str, Callable[[], object]], seconds: float = 1.0, rounds: int = 5) -> dict[str, float]:
    """Median seconds per call of each contender, after a warm-up, spending about `seconds` on each."""
    calls = {}
    for name, call in contenders.items():
        _time(call, 2)
        calls[name] = max(1, round(seconds / rounds / _time(call, 1)))
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            times[name].append(_time(call, calls[name]))
    return {name: statistics.median(taken) for name, taken in times.items()}


def _time(call: Callable[[], object], calls: int) -> float:
    _wait_for_gpu()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    _wait_for_gpu()
    return (time.perf_counter() - start) / calls


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, a row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
