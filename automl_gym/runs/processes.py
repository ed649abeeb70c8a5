"""Starting single-threaded worker processes that never outlive their parent."""

import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import loky.backend

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def process_pool() -> ProcessPoolExecutor:
    """A pool of one process. In a larger pool, one death breaks every task, or leaves them all waiting for ever.

    Loky starts fresh interpreters that do not run the user's script again, so that needs no `__main__` guard.
    Loky's own pool is not used because it replaces a worker whose memory grows, as importing torch makes it do.
    """
    context = loky.backend.get_context("loky")
    pool = ProcessPoolExecutor(1, context, initializer=start_worker, initargs=(os.getpid(),))
    pool._launch_processes()  # type: ignore[attr-defined]
    # While this process could write to the pipe too, an answer that a death cut short would never seem to end.
    pool._result_queue._writer.close()  # type: ignore[attr-defined]
    return pool


def start_worker(parent: int) -> None:
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to all of them, but the parent decides
    threading.Thread(target=exit_with_parent, args=(parent,), daemon=True).start()


def exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
