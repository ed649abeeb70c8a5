"""Worker processes on this machine."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import suppress
from typing import Any

import cloudpickle
import psutil

from .executor import POLL_SECONDS, Executor
from .processes import process_pool
from .stopping import raise_if_stop_requested
from .tasks import WORKER_DIED, Outcome, Shared, keep_shared, run_task, unpacked

SECONDS_TO_SAVE = 10.0  # for a task that holds a run of its own to checkpoint it after SIGTERM


class Worker:
    """One process, started by its first task and replaced if it dies."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._holds: set[str] = set()
        self._task: Future[Outcome] | None = None

    def submit(self, index: int, task: bytes, shared: Shared | None, contents: dict[str, bytes]) -> Future[Outcome]:
        try:
            if self._pool is None:
                self._pool = process_pool()
                self._pid = self._pool.submit(os.getpid)
            if shared is not None and shared.key not in self._holds:
                self._pool.submit(keep_shared, shared.key, contents[shared.key])
                self._holds.add(shared.key)
            self._task = self._pool.submit(run_task, index, task, shared)
        except BrokenExecutor as error:  # it died while idle
            self._task = Future()
            self._task.set_exception(error)
        return self._task

    def ask_to_stop(self) -> list[Future[Outcome]]:
        """Sends SIGTERM if a task is under way, and returns that task."""
        if self._task is None or self._task.done():
            return []
        self._send(psutil.Process.terminate)
        return [self._task]

    def kill(self) -> None:
        if self._pool is not None:
            self._send(psutil.Process.kill)
            self._pool.shutdown(cancel_futures=True)
        self._pool, self._holds, self._task = None, set(), None

    def _send(self, signal: Callable[[psutil.Process], None]) -> None:
        with suppress(BrokenExecutor, psutil.NoSuchProcess):
            process = psutil.Process(self._pid.result())
            if process.ppid() == os.getpid():  # a dead worker's number may be another process's by now
                signal(process)


class PoolExecutor(Executor):
    def __init__(self, workers: int) -> None:
        self._workers = [Worker() for _ in range(workers)]
        self._contents: dict[str, bytes] = {}

    def map(
        self, function: Callable[..., Any], items: Iterable[Any], shared: Shared | None = None
    ) -> Iterator[Outcome]:
        tasks = [cloudpickle.dumps((function, item)) for item in items]
        waiting, idle = deque(range(len(tasks))), deque(self._workers)
        running: dict[Future[Outcome], tuple[int, Worker]] = {}
        retried: set[int] = set()
        finished: list[Outcome] = []
        while waiting or running or finished:
            while waiting and idle:
                index, worker = waiting.popleft(), idle.popleft()
                running[worker.submit(index, tasks[index], shared, self._contents)] = index, worker
            yield from finished  # only now, so that no worker is idle while the caller writes a checkpoint
            finished = []
            done = wait(running, POLL_SECONDS, FIRST_COMPLETED).done
            raise_if_stop_requested()
            for future in done:
                index, worker = running.pop(future)
                idle.appendleft(worker)
                if future.exception() is None:
                    finished.append(unpacked(future.result()))
                    continue
                worker.kill()
                if index in retried:
                    finished.append(Outcome(index, error=WORKER_DIED))
                else:  # the first death may have had nothing to do with this task
                    retried.add(index)
                    waiting.appendleft(index)

    def close(self) -> None:
        wait([task for worker in self._workers for task in worker.ask_to_stop()], SECONDS_TO_SAVE)
        for worker in self._workers:
            worker.kill()
        self._contents.clear()

    def _store(self, key: str, value: Any) -> None:
        self._contents[key] = cloudpickle.dumps(value)
