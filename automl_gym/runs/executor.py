"""One interface for running tasks in this process, in local worker processes or on a Dask cluster."""

import abc
import functools
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from .tasks import Outcome, Shared, attempt

POLL_SECONDS = 0.1  # how often a wait for workers looks for a request to stop


class Executor(abc.ABC):
    """Runs each task on one thread, so that its result is the same on any executor with any number of workers.

    with open_executor(workers=4) as executor:
        pictures = executor.share(load_pictures())
        for outcome in executor.map(train, candidates, pictures):
            scores[outcome.index] = outcome.value
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def share(self, value: Any) -> Shared:
        """Makes a large input available to tasks. It is sent once to each worker, however many tasks use it."""
        shared = Shared(f"automl-gym-{uuid.uuid4().hex}")
        self._store(shared.key, value)
        return shared

    def device_type(self, device: str) -> str:
        """What `device` comes to where the tasks run, such as "cuda" for "auto" on workers that have a GPU."""
        return type_of_device(device)

    @abc.abstractmethod
    def map(
        self, function: Callable[..., Any], items: Iterable[Any], shared: Shared | None = None
    ) -> Iterator[Outcome]:
        """Calls `function(item)`, or `function(item, shared value)`, and yields the outcomes as they finish.

        A task whose worker dies is tried again. One that raises, or that keeps killing its worker, gets an `error`,
        and the others go on. Inside a `Run`, a signal ends the wait for workers with `Interrupted`.
        """

    @abc.abstractmethod
    def close(self) -> None:
        """Gives up unfinished tasks and frees what was shared."""

    @abc.abstractmethod
    def _store(self, key: str, value: Any) -> None: ...


def type_of_device(device: str) -> str:
    from .device import resolve_device  # with torch, which a Dask scheduler need not load

    return resolve_device(device).type


class InlineExecutor(Executor):
    """Runs tasks in this process, each when its outcome is asked for."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def map(
        self, function: Callable[..., Any], items: Iterable[Any], shared: Shared | None = None
    ) -> Iterator[Outcome]:
        extra = () if shared is None else (self._values[shared.key],)
        for index, item in enumerate(items):
            yield attempt(index, functools.partial(function, item, *extra))

    def close(self) -> None:
        self._values.clear()

    def _store(self, key: str, value: Any) -> None:
        self._values[key] = value
