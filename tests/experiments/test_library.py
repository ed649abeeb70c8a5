"""`augment` and `compare` from Python, with objects for options."""

import copy
import csv
import json

import numpy as np
import pytest
import torch
from torch import nn

from automl_gym.baselines.patch.fixed import RandomPatches
from automl_gym.experiments import augment, compare
from automl_gym.experiments.augment_settings import AugmentSettings, CompareSettings
from automl_gym.experiments.comparing import plan_trials
from automl_gym.experiments.options import make_settings
from automl_gym.experiments.plugins import own_network
from automl_gym.runs import read_run, seeded


def pictures(seed):
    return np.random.default_rng(seed).integers(0, 256, (8, 8, 8, 3), np.uint8), [0, 1] * 4


def network(classes):
    return nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, classes))


class Picky(RandomPatches):
    game = {"grid": 4, "reward": "adversarial"}  # noqa: RUF012


class Constant:
    def __init__(self, value=3.0):
        self.value = value

    def __call__(self, feedback):
        return torch.full_like(feedback.augmented_loss, self.value)


@pytest.fixture
def options(tmp_path):
    return {"data": pictures(0), "test": pictures(1), "batch_size": 4, "epochs": 2, "device": "cpu", "out": tmp_path}


def test_objects_train_and_the_callback_sees_the_log(options, capsys):
    with seeded(0):
        before = copy.deepcopy(model := network(2))
    records = []
    result = augment(**options, model=model, agent="a2c", reward=Constant, callback=records.append)
    assert "2 classes: 0, 1" in capsys.readouterr().err
    assert not torch.equal(model[4].weight, before[4].weight)
    assert [record["step"] for record in records] == [record["step"] for record in read_run(result.folder).log]
    assert result["mean_reward"] == 3
    assert result.items() <= json.loads((result.folder / "result.json").read_text()).items()


def test_a_run_resumes_with_the_same_objects_only(options):
    def stop(record):
        if record["step"] == 3:
            raise KeyboardInterrupt

    options |= {"model": network, "agent": "a2c", "checkpoint_seconds": 0, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        augment(**options, reward=Constant(1.0), callback=stop)
    with pytest.raises(ValueError, match="code of reward was edited"):
        augment(**options, reward=Constant(2.0))
    with pytest.raises(ValueError, match=r"data \(train\) changed"):
        augment(**options | {"data": pictures(2)}, reward=Constant(1.0))
    assert augment(**options, reward=Constant(1.0))["resumed_from"] == 2


def test_tensorboard_has_each_step_once(options):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    for _ in range(2):
        result = augment(**options, model=network, agent="a2c", tensorboard=True, resume=True)
    written = events.EventAccumulator(str(result.folder / "tensorboard")).Reload()
    log = read_run(result.folder).log
    assert [(e.step, e.value) for e in written.Scalars("loss")] == [(r["step"], pytest.approx(r["loss"])) for r in log]
    assert written.Scalars("test_accuracy")[0].value == result["test_accuracy"]
    assert "op_share/rotate" in written.Tags()["scalars"]


def test_each_trial_gets_its_own_copy_and_the_csv_keeps_text_as_text(options):
    before = copy.deepcopy(model := network(2))
    methods, ended = [{"label": "=1+1", "agent": RandomPatches}, "again=random"], []
    result = compare(**options, model=model, methods=methods, seeds=1, workers=1, callback=ended.append)
    assert torch.equal(model[4].weight, before[4].weight)
    assert ended[0]["test_loss"] == ended[1]["test_loss"] == result["runs"][0]["test_loss"]
    with (result.folder / "results.csv").open(encoding="utf-8") as file:
        assert [(row["method"], float(row["test_loss"])) for row in csv.DictReader(file)] == [
            (label, ended[0]["test_loss"]) for label in ("'=1+1", "again")
        ]


def test_an_agent_gets_its_game_where_the_user_has_not_chosen():
    env = make_settings(AugmentSettings, {"agent": Picky, "grid": 2}).env
    assert (env.grid, env.reward) == (2, "adversarial")
    methods = ["random", Picky, {"label": "own", "agent": Picky, "reward": "excess"}]
    trials = plan_trials(make_settings(CompareSettings, {"methods": methods, "reward": "learnable", "seeds": 1}))
    games = [(trial.job.settings.env.grid, trial.job.settings.env.reward) for trial in trials]
    assert games == [(2, "learnable"), (4, "learnable"), (4, "excess")]


@pytest.mark.parametrize(
    "make",
    [lambda n: nn.Linear(3, n), lambda channels, num_classes=9: nn.Linear(channels, num_classes), nn.Linear(3, 5)],
)
def test_a_network_is_given_what_it_asks_for(make):
    assert own_network(make, classes=5, channels=3, image_size=(8, 8)).weight.shape == (5, 3)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"epoch": 3}, "Did you mean epochs"),
        ({"test": None}, "pass test"),
        ({"model": lambda classes, width: None}, "missing.*width"),
        ({"model": lambda: "resnet"}, "torch.nn.Module"),
        ({"agent": 3}, "name or a class"),
    ],
)
def test_mistakes_are_named(options, wrong, message):
    with pytest.raises((TypeError, ValueError), match=message):
        augment(**options | wrong)


def test_own_code_may_be_annotated_with_names_that_only_a_type_checker_imports(tmp_path):
    class Reward:
        scale: Unknown = 1  # noqa: F821

        def __init__(self, scale: Unknown = 2):  # noqa: F821
            self.scale = scale

        def __call__(self, feedback):
            return self.scale * feedback.augmented_loss

    def network(classes: Unknown):  # noqa: F821
        return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, classes))

    def darken(patches: Unknown):  # noqa: F821
        return patches // 2

    own = {"model": network, "reward": Reward(), "operations": [darken]}
    result = augment(data="digits", per_class=2, epochs=2, agent="a2c", out=tmp_path, **own)
    assert result["op_share"] == {"darken": 1}
