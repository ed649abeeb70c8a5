import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from automl_gym.cli import main
from automl_gym.experiments.augment_settings import AugmentSettings
from automl_gym.experiments.jobs import AugmentJob
from automl_gym.experiments.training import Training
from automl_gym.runs import load_state, read_run
from automl_gym.runs.ranks import Ranks
from tests.cli.classifiers import assert_same_run
from tests.processes import TIMEOUT, kill_with_children, wait_until

TORCHRUN = (
    sys.executable,
    Path(__file__).parents[1] / "loopback_torchrun.py",
    "--nproc-per-node=2",
    "-m",
    "automl_gym",
)


@pytest.fixture
def torchrun(tiny, monkeypatch, one_thread):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    started = []

    def start(*words):
        command = [*TORCHRUN, "augment", *tiny, "--agent", "mappo", "--epochs", 20, *words]
        started.append(subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        kill_with_children(process)


def finish(process):
    return process.communicate(timeout=TIMEOUT)[1]


def test_two_ranks_train_one_model_and_resume_after_a_signal_to_one(torchrun, tiny, tmp_path, capsys):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    output = finish(unbroken := torchrun("--out", whole))
    assert unbroken.returncode == 0, output
    assert output.count("images to train on") == 1
    assert read_run(whole).result["steps"] == 40  # half of one process's

    process = torchrun("--out", broken, "--checkpoint-seconds", 0)
    wait_until(lambda: (broken / "checkpoint.pt").exists() or process.poll() is not None, "a checkpoint")
    next(rank for rank in psutil.Process(process.pid).children() if rank.environ()["RANK"] == "1").send_signal(
        signal.SIGTERM
    )
    assert "Stopped. To continue" in finish(process)
    first, second = load_state(broken / "checkpoint.pt", kind="checkpoint")["state"]["ranks"]
    assert first["env"]["target"]["model"]["5.weight"] is second["env"]["target"]["model"]["5.weight"]
    assert first["agent"]["networks"]["actor.network.head.3.bias"].any()
    torch.testing.assert_close(
        first["agent"]["optimizer"]["state"], second["agent"]["optimizer"]["state"], rtol=0, atol=0
    )
    assert not first["env"]["tally"]["totals"]["chosen"].equal(second["env"]["tally"]["totals"]["chosen"])

    assert main(["augment", *tiny, "--epochs", "20", "--out", str(broken), "--resume"]) == 1
    assert "processes that share it" in capsys.readouterr().err
    output = finish(resumed := torchrun("--out", broken, "--resume"))
    assert resumed.returncode == 0, output
    assert read_run(broken).result["resumed_from"] > 0
    assert_same_run(broken, whole)


@pytest.mark.usefixtures("own_code")
def test_an_agent_that_cannot_share_its_policy_is_refused():
    with pytest.raises(ValueError, match="mine:Favourite cannot run under torchrun"):
        Training(AugmentJob(AugmentSettings(agent="mine:Favourite")), None, Ranks(torch.device("cpu"), count=2))
