"""Workers on a Dask cluster. They need automl-gym installed, and no file system in common."""

import queue
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cloudpickle

from .executor import POLL_SECONDS, Executor, type_of_device
from .stopping import raise_if_stop_requested
from .tasks import WORKER_DIED, Outcome, Shared, drop_shared, keep_shared, run_task, unpacked

try:
    import distributed
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('--scheduler needs Dask. In a clone of automl-gym, run: pip install ".[dask]"') from error


class SharedInput(distributed.WorkerPlugin):
    """Unlike scattered data, a plug-in outlives the workers that hold it and reaches those that join later."""

    def __init__(self, key: str, content: bytes) -> None:
        self.key, self.content = key, content

    def setup(self, worker: distributed.Worker) -> None:
        keep_shared(self.key, self.content)
        self.content = b""

    def teardown(self, worker: distributed.Worker) -> None:
        drop_shared(self.key)


class ClusterExecutor(Executor):
    def __init__(self, scheduler: str) -> None:
        try:
            self._client = distributed.Client(scheduler, set_as_default=False)
        except OSError as error:
            raise ConnectionError(f"no Dask scheduler answers at {scheduler} ({error})") from error
        self._keys: list[str] = []
        if not self._client.nthreads():
            print(f"The scheduler at {scheduler} has no workers yet. Tasks will wait for them.", file=sys.stderr)

    def device_type(self, device: str) -> str:
        """Asks the first worker that is free, since this machine's hardware says nothing of theirs."""
        (outcome,) = self.map(type_of_device, [device])
        if outcome.error is not None:
            raise ValueError(f"a worker of the cluster cannot use --device {device}: {outcome.error}")
        return outcome.value

    def map(
        self, function: Callable[..., Any], items: Iterable[Any], shared: Shared | None = None
    ) -> Iterator[Outcome]:
        tasks = {index: cloudpickle.dumps((function, item)) for index, item in enumerate(items)}
        suspects: list[int] = []
        for outcome in self._run(tasks, shared):
            if isinstance(outcome, Outcome):
                yield outcome
            else:
                suspects.append(outcome)
        for index in suspects:
            # Dask also blames the tasks that were queued on a worker when it died. Alone, only the guilty one fails.
            outcome = index if len(suspects) == 1 else next(self._run({index: tasks[index]}, shared))
            yield outcome if isinstance(outcome, Outcome) else Outcome(index, error=WORKER_DIED)

    def close(self) -> None:
        if self._client.status == "running":
            for key in self._keys:
                self._client.unregister_worker_plugin(key)
        self._keys.clear()
        self._client.close()

    def _store(self, key: str, value: Any) -> None:
        self._client.register_plugin(SharedInput(key, cloudpickle.dumps(value)), name=key)
        self._keys.append(key)

    def _run(self, tasks: dict[int, bytes], shared: Shared | None) -> Iterator[Outcome | int]:
        """Yields each task's outcome, or its index if Dask gave it up for the deaths of its workers."""
        finished: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        running = {}
        for index, task in tasks.items():
            future = self._client.submit(run_task, index, task, shared, key=f"automl_gym-{uuid.uuid4().hex}")
            running[future] = index
            future.add_done_callback(finished.put)
        while running:
            raise_if_stop_requested()
            try:
                future = finished.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            try:
                yield unpacked(future.result())
            except distributed.KilledWorker:
                yield running[future]
            except distributed.CancelledError as error:
                raise ConnectionError(f"the Dask scheduler is gone, or it cancelled the work ({error})") from error
            del running[future]
