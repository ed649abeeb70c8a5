"""What runs inside a worker, and what travels to and from it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle

WORKER_DIED = "its worker died each time that it ran, perhaps for lack of memory"

# This worker's shared inputs by key: as they arrived, then, from their first use, as objects.
_received: dict[str, bytes] = {}
_shared: dict[str, Any] = {}
# A Dask worker may have several threads, but tasks rely on torch's thread count and generator, which are global.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Shared:
    """Stands for a value that was given to `Executor.share`."""

    key: str


@dataclass(frozen=True)
class Outcome:
    """How the task for `items[index]` ended: with `value`, or with the `error` that it raised or died of."""

    index: int
    value: Any = None
    error: str | None = None
    seconds: float = 0.0


def attempt(index: int, call: Callable[[], Any]) -> Outcome:
    """Calls on one thread, so that sums come out the same wherever a task runs."""
    import torch

    threads, started = torch.get_num_threads(), time.perf_counter()
    torch.set_num_threads(1)
    try:
        return Outcome(index, value=call(), seconds=time.perf_counter() - started)
    except Exception as error:
        return Outcome(index, error=f"{type(error).__name__}: {error}", seconds=time.perf_counter() - started)
    finally:
        torch.set_num_threads(threads)


def run_task(index: int, task: bytes, shared: Shared | None) -> Outcome:
    """Runs a pickled (function, item). Bytes both ways, so that a scheduler in between imports nothing for them."""

    def call() -> bytes:
        function, item = cloudpickle.loads(task)
        return cloudpickle.dumps(function(item) if shared is None else function(item, shared_value(shared.key)))

    with _one_at_a_time:
        return attempt(index, call)


def unpacked(outcome: Outcome) -> Outcome:
    """What `run_task` sent back, with its value an object again."""
    if outcome.error is not None:
        return outcome
    return Outcome(outcome.index, value=cloudpickle.loads(outcome.value), seconds=outcome.seconds)


def keep_shared(key: str, content: bytes) -> None:
    _received[key] = content


def drop_shared(key: str) -> None:
    _received.pop(key, None)
    _shared.pop(key, None)


def shared_value(key: str) -> Any:
    if key not in _shared:
        _shared[key] = cloudpickle.loads(_received[key])
        del _received[key]
    return _shared[key]
