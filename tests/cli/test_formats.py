"""Files of format version 1 still load. `python -m tests.cli.test_formats` writes them anew."""

import shutil
from pathlib import Path

import pytest
import torch
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import MAPPO, PatchAugment
from automl_gym.cli import training
from automl_gym.cli.augment import CLASSIFIER_FILE, POLICY_FILE, lead
from automl_gym.cli.augment_settings import AugmentSettings
from automl_gym.data import load_data
from automl_gym.envs.patch_aug import Classifier, EnvSettings
from automl_gym.report.augment import augment_report
from automl_gym.runs import load_state, read_run, seeded
from automl_gym.runs.ranks import Ranks

FIXTURE = Path(__file__).parent / "version_1"
IMAGES = (torch.arange(4 * 4 * 4 * 3) * 37 % 256).byte().view(4, 4, 4, 3)
DATA = (IMAGES.numpy(), [0, 1, 0, 1])
ONE_PROCESS = Ranks(torch.device("cpu"))


def network():
    with seeded(0):
        return nn.Sequential(nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten())


def tiny_training(out=None):
    """With a network of a few weights in place of a named one, so that the files are small."""
    env = EnvSettings(epochs=2, batch_size=2, reward="paper")
    settings = AugmentSettings(env=env, agent_options=("hidden=2",), checkpoint_seconds=0, out=out)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            training, "PatchAugEnv", lambda data, model, **options: PatchAugEnv(data, None, network(), **options)
        )
        return training.Training(training.Job.of(settings), load_data(DATA, DATA), ONE_PROCESS)


def test_the_checkpoint_continues_to_the_stored_classifier():
    resumed = tiny_training()
    resumed.load_state_dict(load_state(FIXTURE / "checkpoint.pt", kind="checkpoint")["state"]["ranks"][0])
    assert resumed.env.steps == 3
    resumed.advance()
    stored = Classifier.load(FIXTURE / CLASSIFIER_FILE, network())
    torch.testing.assert_close(resumed.env.model.state_dict(), stored.network.state_dict(), rtol=1e-3, atol=1e-4)


def test_the_policy_loads_as_a_transform_and_as_an_agent():
    transform = PatchAugment.load(FIXTURE / POLICY_FILE, module=network())
    assert transform(IMAGES.permute(0, 3, 1, 2), torch.tensor(DATA[1]))[1].shape == (4, 2)
    agent = MAPPO.load(FIXTURE / POLICY_FILE, PatchAugEnv(DATA, model=network(), batch_size=2))
    assert agent.predict().shape == (2, 4)


def test_the_folder_gives_a_report():
    assert "Grad-CAM" in augment_report(read_run(FIXTURE)).html()


if __name__ == "__main__":
    shutil.rmtree(FIXTURE, ignore_errors=True)
    lead(tiny_training(FIXTURE.relative_to(Path.cwd())), ONE_PROCESS, show=False)
    (FIXTURE / ".lock").unlink(missing_ok=True)
