import runpy
import sys
from pathlib import Path

import pytest
import torch

from automl_gym.baselines.patch.table import find_agent
from automl_gym.envs.patch_aug import one_right_operation
from automl_gym.runs import load_state, save_state

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name):
    with torch.random.fork_rng([]):
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def one_epoch(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](epochs=1)


def test_the_pettingzoo_loop_trains_to_the_end(capsys):
    assert one_epoch("pettingzoo_loop").finished
    assert "512 agents" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["own_model_and_data", "own_training_loop"])
def test_trains_a_classifier(name):
    assert run(name)["accuracy"] > 0.6


def test_an_own_operation_is_chosen_under_an_own_reward():
    record = one_epoch("own_reward_and_operation").batched.tally.take()
    assert list(record["op_share"]) == ["gamma", "rotate", "invert", "cutout"]
    assert record["op_share"]["gamma"] > 0.1
    assert record["reward"] < -0.05


def test_vdn_is_short_and_learns():
    assert len((EXAMPLES / "vdn.py").read_text().splitlines()) < 80
    assert run("vdn")["share"] > 0.9


def test_vdn_loads_as_an_agent_and_resumes(monkeypatch, tmp_path):
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.setattr("sys.path", [*sys.path])
    whole, first, second = (find_agent("vdn:VDN")(one_right_operation(steps=8), seed=1) for _ in range(3))
    save_state(tmp_path / "state", first.learn(3).state_dict(), kind="test")
    second.env.load_state_dict(first.env.state_dict())
    second.load_state_dict(load_state(tmp_path / "state", kind="test"))
    assert torch.equal(*(agent.learn(100).policy.network.patch.weight for agent in (second, whole)))
    assert whole.env.position == 8


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("averaged_teacher", "resumes bit for bit: True"),
        ("extra_observation", "augmented batch: [25, 3, 32, 32]"),
        ("blur_action", "blur "),
        ("continuous_agent", "mean magnitude 0."),
    ],
)
def test_a_part_of_ones_own_works(name, printed, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    run(name)
    assert printed in capsys.readouterr().out


def test_two_methods_run_by_two_seeds(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = runpy.run_path(str(EXAMPLES / "two_methods.py"))["main"](per_class=2, epochs=2, workers=1)
    assert [(row["method"], row["seeds"]) for row in result["rows"]] == [("none", 2), ("auto", 2)]
