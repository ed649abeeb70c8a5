"""Fixtures that start real processes: a Dask cluster, and commands that are killed and resumed."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

TIMEOUT = 600
AUTOML_GYM = (sys.executable, "-m", "automl_gym")
WITH_LITTLE_ROOM = """
import resource, sys
from automl_gym.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
sys.exit(main())
"""


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def kill_with_children(process):
    if process.poll() is None:
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def fill_the_disk(arguments, room):
    """The error of a command none of whose files may pass `room` bytes, which fails a write as a full disk does."""
    command = [sys.executable, "-c", WITH_LITTLE_ROOM.format(room=room), *arguments, "--checkpoint-seconds", 0]
    failed = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=TIMEOUT)
    assert failed.returncode == 1, failed.stderr
    assert "Traceback" not in failed.stderr
    return failed.stderr


class DaskCluster:
    """A `dask scheduler` at `address` and two `dask worker`s, each in a working folder of its own."""

    # Left to its defaults, Dask serves HTTP on every interface and finds its own address by way of a public one.
    LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

    def __init__(self, folder):
        self.folder, self.processes, self.client = folder, [], None

    def start(self):
        import distributed

        contact = self.folder / "scheduler.json"
        scheduler = self._spawn("scheduler", "--port", "0", "--scheduler-file", contact)

        def address():
            assert scheduler.poll() is None, self.logs()
            with suppress(FileNotFoundError, ValueError):
                return json.loads(contact.read_text())["address"]

        self.address = wait_until(address, "the scheduler")
        for _ in range(2):
            self._spawn("worker", self.address, "--nthreads", "1", "--memory-limit", "0", "--local-directory", ".")
        self.client = distributed.Client(self.address, set_as_default=False, timeout=TIMEOUT)
        self.client.wait_for_workers(2, timeout=TIMEOUT)

    def kill_busy_worker(self):
        """Waits until a worker is running a task and kills it with SIGKILL. Its nanny then starts another."""
        self.client.wait_for_workers(2, timeout=TIMEOUT)
        pids = self.client.run(os.getpid)
        busy = wait_until(lambda: [name for name, tasks in self.client.processing().items() if tasks], "a task")
        os.kill(pids[busy[0]], signal.SIGKILL)

    def logs(self):
        return "\n".join(path.read_text() for path in self.folder.glob("*/log.txt"))

    def stop(self):
        if self.client is not None:
            self.client.close()
        for process in reversed(self.processes):
            kill_with_children(process)

    def _spawn(self, *arguments):
        folder = self.folder / str(len(self.processes))
        folder.mkdir()
        environment = {
            **os.environ,
            "PYTHONPATH": str(Path(__file__).parent / "loopback_only"),
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",  # each further try costs a worker's start
        }
        command = [sys.executable, "-m", "dask", *map(str, arguments), *self.LOOPBACK]
        with (folder / "log.txt").open("w") as log:
            self.processes.append(subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log))
        return self.processes[-1]


@pytest.fixture(scope="session")
def dask_cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    cluster = DaskCluster(tmp_path_factory.mktemp("dask"))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
    assert "NOT LOOPBACK" not in cluster.logs()


@pytest.fixture
def kill_and_resume(tmp_path_factory):
    """`kill_and_resume(["fit", "--steps", 50], out, signal.SIGKILL)` gives the `result.json` of the resumed run.

    The command checkpoints at every chance. Each signal is sent to a new process, once that has written a file
    matching the pattern `checkpoint` in `out`. The command must go on for long enough to be caught unfinished.
    """
    log = tmp_path_factory.mktemp("command") / "output.txt"

    def run(arguments, out, *signals, checkpoint="checkpoint.pt", program=AUTOML_GYM):
        def start(*more):
            command = [*program, *arguments, "--out", out, *more]
            with log.open("w") as output:
                return subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)

        def checkpoints():
            return {path.stat().st_mtime_ns for path in out.glob(checkpoint)}

        def interrupt(process, number, earlier):
            wait_until(lambda: checkpoints() - earlier or process.poll() is not None, "a checkpoint")
            process.send_signal(number)
            code = process.wait(TIMEOUT)
            assert code == (-number if number == signal.SIGKILL else 128 + number), log.read_text()
            assert "Traceback" not in log.read_text(), log.read_text()
            assert not (out / "result.json").exists(), "the run finished before the signal"

        for count, number in enumerate(signals or [signal.SIGKILL]):
            earlier = checkpoints()
            process = start("--checkpoint-seconds", 0, *["--resume"] * (count > 0))
            try:
                interrupt(process, number, earlier)
            finally:
                kill_with_children(process)
        process = start("--resume")
        try:
            assert process.wait(TIMEOUT) == 0, log.read_text()
        finally:
            kill_with_children(process)
        return json.loads((out / "result.json").read_text())

    return run
