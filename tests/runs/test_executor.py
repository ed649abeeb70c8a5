"""Tasks are defined inside the tests so that they travel by value: a worker cannot import this file."""

import os
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from automl_gym.runs import Interrupted, StopRequest, open_executor
from tests.processes import TIMEOUT, wait_until


@pytest.fixture(scope="module")
def pool():
    with open_executor(2) as executor:
        yield executor


@pytest.fixture
def cluster(dask_cluster):
    with open_executor(scheduler=dask_cluster.address) as executor:
        yield executor


@pytest.fixture
def inline():
    return open_executor()


@pytest.fixture
def executor(request):
    return request.getfixturevalue(request.param)


def in_order(outcomes):
    return sorted(outcomes, key=lambda outcome: outcome.index)


@pytest.mark.parametrize("executor", ["inline", "pool", "cluster"], indirect=True)
def test_each_task_gives_a_value_or_an_error(executor):
    def task(divisor, shared):
        return shared * (6 // divisor), torch.get_num_threads()

    first, failed, last = in_order(executor.map(task, [1, 0, 3], executor.share(torch.ones(2))))
    assert (first.value[0].tolist(), last.value[0].tolist(), last.value[1]) == ([6, 6], [2, 2], 1)
    assert first.error is None
    assert failed.error.startswith("ZeroDivisionError")
    assert [outcome.value for outcome in executor.map(abs, [-4])] == [4]
    assert list(executor.map(abs, [])) == []


@pytest.mark.parametrize("executor", ["pool", "cluster"], indirect=True)
def test_a_shared_input_is_unpacked_once_in_each_worker(executor):
    class NewOnArrival:
        def __reduce__(self):
            return uuid.uuid4, ()

    shared = executor.share(NewOnArrival())
    seen = {o.value for _ in range(2) for o in executor.map(lambda _, copy: (os.getpid(), copy), range(6), shared)}
    assert len(seen) == len({pid for pid, _ in seen}) <= 2
    assert os.getpid() not in dict(seen)


def test_the_hardware_is_that_of_the_workers(cluster, inline, monkeypatch):
    theirs = inline.device_type("auto")
    monkeypatch.setattr("automl_gym.runs.device.resolve_device", lambda name: torch.device("meta"))
    assert (inline.device_type("auto"), cluster.device_type("auto")) == ("meta", theirs)
    with pytest.raises(ValueError, match=r"a worker.*cuda:99"):
        cluster.device_type("cuda:99")


def test_losing_a_dask_worker_loses_no_task(cluster, dask_cluster, tmp_path):
    def task(item, shared):
        while not (tmp_path / "killed").exists():
            time.sleep(0.01)
        return item + shared

    with ThreadPoolExecutor(1) as thread:
        outcomes = thread.submit(in_order, cluster.map(task, range(4), cluster.share(10)))
        try:
            dask_cluster.kill_busy_worker()
        finally:
            (tmp_path / "killed").touch()
        assert [outcome.value for outcome in outcomes.result()] == [10, 11, 12, 13]


@pytest.mark.parametrize("executor", ["pool", "cluster"], indirect=True)
def test_a_task_that_kills_its_worker_fails_alone(executor):
    def task(item, shared):
        if item == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return item + shared

    outcomes = in_order(executor.map(task, range(4), executor.share(10)))
    assert [outcome.value for outcome in outcomes] == [10, None, 12, 13]
    assert "worker died" in outcomes[1].error


def test_a_worker_that_dies_halfway_through_its_answer_is_noticed():
    script = """
import os
from multiprocessing.connection import Connection
from automl_gym.runs import open_executor

def send_part(connection, message):
    os.write(connection.fileno(), message[:-1])
    os._exit(1)

def task(item):
    Connection._send = send_part

with open_executor(isolated=True) as executor:
    print(next(executor.map(task, [0])).error)
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=TIMEOUT)
    assert "worker died" in ended.stdout, ended.stderr


def test_a_signal_ends_the_wait_for_workers():
    with pytest.raises(Interrupted), StopRequest(), open_executor(2) as executor:
        signal.raise_signal(signal.SIGTERM)
        list(executor.map(time.sleep, [600, 600]))


def test_workers_end_with_a_killed_parent():
    script = (
        "import os, time; from automl_gym.runs import process_pool; pool = process_pool();"
        "print(pool.submit(os.getpid).result(), flush=True); pool.submit(time.sleep, 9999).result()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        try:
            worker = psutil.Process(int(parent.stdout.readline()))
        finally:
            parent.kill()

    def ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(ended, "the worker to end")


def test_no_workers_is_refused():
    with pytest.raises(ValueError, match="workers"):
        open_executor(0)
