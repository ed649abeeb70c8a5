"""Runs that version 0.1.0 wrote, in format version 1, still open and resume.

They were written with `network()` in place of the named one, so that the files are small. `augment/` and `compare/`
were stopped at the third step of a training, and `finished/` has the classifiers that those went on to.
"""

import shutil
from pathlib import Path

import pytest
import torch
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import MAPPO, PatchAugment
from automl_gym.cli import main
from automl_gym.envs.patch_aug import Classifier
from automl_gym.report.augment import augment_report
from automl_gym.runs import read_run, seeded

FIXTURES = Path(__file__).parent / "version_1"
IMAGES = (torch.arange(4 * 4 * 4 * 3) * 37 % 256).byte().view(4, 4, 4, 3)
DATA = (IMAGES.numpy(), [0, 1, 0, 1])
SHARED = ["--data", "pictures", "--batch-size", "4", "--epochs", "2", "--precision", "float32", "--resume"]
AUGMENT = ["augment", *SHARED, "--out", "augment", "--agent-options", "hidden=2"]
COMPARE = ["compare", *SHARED, "--out", "compare", "--seeds", "1", "--workers", "1"]
METHODS = ["--methods", "none", "learned=a2c --agent-options hidden=2"]


def network():
    with seeded(0):
        return nn.Sequential(nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten())


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))
    monkeypatch.setattr("automl_gym.envs.patch_aug.networks.build_for_size", lambda **recipe: (network(), None))


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize(
    ("words", "folder"), [(AUGMENT, "augment"), ([*COMPARE, *METHODS], "compare/runs/2-learned-2x2-seed0")]
)
def test_the_old_command_continues_to_the_classifier_that_it_was_heading_for(words, folder):
    assert main([*words, "--device", "cpu"]) == 0  # where they began
    assert read_run(folder).result["resumed_from"] == 3
    ours, theirs = (
        Classifier.load(path, network()).network.state_dict()
        for path in (f"{folder}/classifier.safetensors", f"finished/{words[0]}.safetensors")
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.usefixtures("released")
def test_an_option_that_differs_is_still_refused(capsys):
    assert main([*AUGMENT, "--agent", "a2c"]) == 1
    assert "agent (--agent) was 'mappo' and is now 'a2c'" in capsys.readouterr().err
    assert main(["bench", "--out", "augment", "--resume"]) == 1
    assert "holds a run of `augment`" in capsys.readouterr().err


def test_the_policy_loads_as_a_transform_and_as_an_agent():
    policy = FIXTURES / "arrays/policy.safetensors"
    transform = PatchAugment.load(policy, module=network())
    assert transform(IMAGES.permute(0, 3, 1, 2), torch.tensor(DATA[1]))[1].shape == (4, 2)
    assert MAPPO.load(policy, PatchAugEnv(DATA, model=network(), batch_size=2)).predict().shape == (2, 4)


def test_the_folder_gives_a_report():
    assert "Grad-CAM" in augment_report(read_run(FIXTURES / "arrays")).html()
