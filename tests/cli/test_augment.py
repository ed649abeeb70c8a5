import signal

import numpy as np
import pytest
import torch

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import MAPPO, PatchAugment
from automl_gym.cli import main
from automl_gym.cli.parsing import parse_settings
from automl_gym.envs.patch_aug import Classifier
from automl_gym.experiments.augment_settings import AugmentSettings, CompareSettings
from automl_gym.experiments.comparing import plan_trials
from automl_gym.runs import load_state, read_run
from tests.cli.classifiers import MARKUP, assert_same_run, write_classes
from tests.processes import fill_the_disk


def parsed(words, kind=AugmentSettings):
    return parse_settings(kind, words.split(), program="test", description="")


@pytest.fixture(scope="module")
def arguments(tiny):
    return ["augment", *tiny, "--agent", "mappo", "--epochs", "30", "--episode-length", "3", "--grid", "2", "3"]


@pytest.fixture(scope="module")
def unbroken(arguments, tmp_path_factory):
    out = tmp_path_factory.mktemp("augment")
    assert main([*arguments, "--out", str(out)]) == 0
    return read_run(out)


def test_watching_changes_nothing_and_the_files_hold_what_was_trained(unbroken):
    env = PatchAugEnv(unbroken.settings["data"], batch_size=4, epochs=30, episode_length=3, grid=(2, 3), device="cpu")
    MAPPO(env, seed=0).learn()
    saved = Classifier.load(unbroken.folder / "classifier.safetensors")
    torch.testing.assert_close(saved.network.state_dict(), env.model.state_dict(), rtol=0, atol=0)
    assert unbroken.result["test_accuracy"] == env.evaluate()["accuracy"]
    assert unbroken.result["op_share"] == env.batched.tally.late_shares()
    assert unbroken.result["steps"] == unbroken.log[-1]["step"] == 120
    assert any("ops_by_importance" in record for record in unbroken.log)
    assert PatchAugment.load(unbroken.folder / "policy.safetensors").game.grid == (2, 3)


def test_the_report_can_be_rebuilt_and_keeps_names_as_text(unbroken, tmp_path):
    assert main(["report", str(unbroken.folder), "--out", str(tmp_path / "again.html")]) == 0
    page = (tmp_path / "again.html").read_text()
    assert MARKUP not in page
    assert all(part in page for part in ("&lt;b&gt;&amp;&#34;", "Grad-CAM importance", "The last step"))


def test_a_report_replaces_no_other_file(unbroken, capsys):
    assert main(["report", str(unbroken.folder), "--out", str(unbroken.folder / "result.json")]) == 1
    assert "is not a report" in capsys.readouterr().err


@pytest.mark.usefixtures("one_thread")
def test_after_every_kind_of_signal_it_ends_bit_for_bit_the_same(arguments, unbroken, kill_and_resume, tmp_path):
    result = kill_and_resume(arguments, tmp_path, signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
    assert result["resumed_from"] > 0
    assert result["resumed_from"] % 3 == 0
    assert_same_run(tmp_path, unbroken.folder)


@pytest.mark.usefixtures("one_thread")
def test_a_full_disk_is_one_message_and_the_run_resumes(arguments, unbroken, tmp_path):
    words = [*arguments, "--out", str(tmp_path)]
    assert "checkpoint.pt, which is left as it was" in fill_the_disk(words, room=100_000)
    assert main([*words, "--resume"]) == 0
    assert_same_run(tmp_path, unbroken.folder)


def test_a_run_is_neither_overwritten_nor_changed(arguments, unbroken, capsys):
    words = [*arguments, "--out", str(unbroken.folder)]
    assert main(words) == main([*words, "--resume", "--probability", "1"]) == 1
    assert "probability (--probability) was" in capsys.readouterr().err
    assert read_run(unbroken.folder) == unbroken


@pytest.mark.usefixtures("own_code")
def test_divergence_keeps_the_last_good_checkpoint(tiny, tmp_path, capsys):
    assert main(["augment", *tiny, "--agent", "mine:Ruinous", "--checkpoint-seconds", "0", "--out", "run"]) == 1
    assert "diverged" in capsys.readouterr().err
    checkpoint = load_state(tmp_path / "run/checkpoint.pt", kind="checkpoint")
    assert checkpoint["at"] == 4
    weights = checkpoint["state"]["ranks"][0]["env"]["target"]["model"]
    assert all(tensor.isfinite().all() for tensor in weights.values())


@pytest.mark.usefixtures("own_code")
def test_own_agent_options_and_reward_with_a_warning_of_collapse(tiny, capsys):
    own = "--agent mine:Favourite --agent-options op=invert --reward mine:seven --probability 1 --epochs 1 --out run"
    assert main(["augment", *tiny, *own.split()]) == 0
    record = read_run("run")
    assert record.result["op_share"]["invert"] == 1
    assert {line["reward"] for line in record.log} == {7}
    assert "collapsed: it ends by choosing invert for 100%" in capsys.readouterr().err


@pytest.mark.usefixtures("own_code")
@pytest.mark.parametrize("actions", ["graded", "continuous"])
def test_every_part_of_the_game_is_a_flag_and_is_reported(tiny, actions):
    own = "--model mine:net --operations invert mine:darken --observe pixels mine:brightness --reward mine:Eight"
    game = f"--agent mappo --actions {actions} --whole-image --rounds 2 --epochs 2 --out run"
    assert main(["augment", *tiny, *own.split(), *game.split()]) == 0
    record = read_run("run")
    assert record.result["mean_reward"] == 8
    assert list(record.result["op_share"]) == list(record.log[0]["whole_image_share"]) == ["none", "invert", "darken"]
    assert all(0 < line["magnitude"] < 1 for line in record.log)
    page = (record.folder / "report.html").read_text()
    assert all(part in page for part in ("act 2 times", "whole-image agent alone", "What the policy found"))


@pytest.mark.parametrize(("flags", "trained_on"), [([], 16), (["--train-on-held-out"], 20)])
def test_held_out_pictures_train_only_when_asked(tiny, tmp_path, capsys, flags, trained_on):
    write_classes(tmp_path / "held", 2, np.random.default_rng(1))
    words = ["--held-out", str(tmp_path / "held"), "--reward", "held-out", "--agent", "mappo", "--epochs", "1"]
    assert main(["augment", *tiny, *words, *flags, "--out", str(tmp_path / "run")]) == 0
    assert f"{trained_on} images to train on" in capsys.readouterr().err


@pytest.mark.usefixtures("own_code")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--agent mapo", "agent must be one of"),
        ("--agent-options hiden=3", "hiden"),
        ("--agent-options hidden", "NAME=VALUE"),
        ("--agent mine:Idle", "without taking a step"),
        ("--probability 1", "The agent asks for"),
        ("--preset cifar", "preset must be one of"),
        ("--grid 9", "larger than"),
    ],
)
def test_mistakes_are_named(tiny, capsys, words, message):
    assert main(["augment", *tiny, *words.split()]) == 1
    assert message in capsys.readouterr().err


def test_flags_override_a_preset_wherever_they_stand():
    settings = parsed("--epochs 3 --preset cifar100-shake-26-2x96d --grid 4")
    assert (settings.model, settings.env.learning_rate, settings.policy_rate) == ("shake-26-2x96d", 0.1, 1e-4)
    assert (settings.env.epochs, settings.env.grid) == (3, 4)
    assert not parsed("--preset fine-grained-resnet50-448 --no-pretrained").env.pretrained


@pytest.mark.parametrize("name", CompareSettings.presets)
def test_every_preset_parses(name):
    plans = map(plan_trials, (parsed(f"--preset {name}", CompareSettings), CompareSettings(preset=(name,))))
    with_it, without = ([trial.job.settings for trial in plan] for plan in plans)
    assert with_it != without


@pytest.mark.cuda
def test_on_a_gpu(tiny, tmp_path):
    words = "--epochs 30 --device cuda --checkpoint-seconds 0 --out"
    assert main(["augment", *tiny, *words.split(), str(tmp_path)]) == 0
    (tmp_path / "result.json").unlink()
    assert main(["augment", *tiny, *words.split(), str(tmp_path), "--resume"]) == 0
    result = read_run(tmp_path).result
    assert (result["device"], result["resumed_from"], result["steps"]) == ("cuda:0", 119, 120)
